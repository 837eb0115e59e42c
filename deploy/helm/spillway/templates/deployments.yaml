{{- range $name := list "api" "worker" }}
{{- $part := list $ $name }}
{{- $own := get $.Values $name }}
{{- $shared := $.Values.secrets.shared }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "spillway.metadata" $part | nindent 2 }}
  annotations: {{ toJson $own.serviceAccountAnnotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "spillway.metadata" $part | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "spillway.labels" $part | nindent 6 }}
  {{- if eq $name "api" }}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  {{- else }}
  # A surge would add to the source's connections. Reports wait in the queue meanwhile.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end }}
  template:
    metadata:
      labels: {{- include "spillway.labels" $part | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $.Values.config }}
    spec:
      {{- include "spillway.pod" $part | nindent 6 }}
      serviceAccountName: {{ include "spillway.name" $part }}
      terminationGracePeriodSeconds: {{ add 10 ($own.shutdownGraceSeconds | default 15) }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "spillway.labels" $part | nindent 14 }}
      {{- with $own.pod }}{{ toYaml . | nindent 6 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ include "spillway.name" (list $ "config") }}}}
        {{- include "spillway.items" $.Values.extraVolumes | indent 8 }}
      containers:
        - {{ include "spillway.container" $part | indent 10 | trim }}
          command: [{{ $name }}]
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/spillway, readOnly: true}
            {{- include "spillway.items" $.Values.extraVolumeMounts | indent 12 }}
          livenessProbe: {httpGet: {path: /healthz, port: ops}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: ops}, timeoutSeconds: 5, periodSeconds: 5}
          ports:
            - {name: ops, containerPort: 9464}
            {{- if eq $name "api" }}
            - {name: http, containerPort: 8080}
          # Calls keep coming until every proxy has heard that the pod is going.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
            {{- end }}
          env:
            {{- range $key, $value := $.Values.env }}
            - {name: {{ $key }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
            {{- end }}
            - {{ include "spillway.secret" (list $shared "SPILLWAY_DATABASE_URL" false) }}
            {{- include "spillway.items" $.Values.extraEnv | indent 12 }}
            - {{ include "spillway.secret" (list $shared "SPILLWAY_REDIS_URL" false) }}
            - {{ include "spillway.secret" (list $shared "AWS_ACCESS_KEY_ID" true) }}
            - {{ include "spillway.secret" (list $shared "AWS_SECRET_ACCESS_KEY" true) }}
            {{- if eq $name "api" }}
            - {{ include "spillway.secret" (list $shared "SPILLWAY_JWT_SECRET" true) }}
            {{- else }}
            - {{ include "spillway.secret" (list $shared "SPILLWAY_WEBHOOK_SECRET" true) }}
            - {{ include "spillway.secret" (list $.Values.secrets.source "SPILLWAY_SOURCE_URL" false) }}
            - {name: SPILLWAY_MAX_WORKERS, value: {{ quote $own.maxReplicas }}}
            - {name: SPILLWAY_WORKER_CONCURRENCY, value: {{ quote $own.concurrency }}}
            - {name: SPILLWAY_SOURCE_POOL_SIZE, value: {{ quote $own.sourcePoolSize }}}
            - {name: SPILLWAY_SHUTDOWN_GRACE, value: {{ $own.shutdownGraceSeconds }}s}
            {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "spillway.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "spillway.labels" $part | nindent 6 }}
{{- end }}
