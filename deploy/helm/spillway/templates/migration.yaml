{{- $part := list . "migrate" }}
# It runs before the chart's other objects exist, so it needs only your own Secret.
apiVersion: batch/v1
kind: Job
metadata: {{- include "spillway.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 900
  template:
    metadata:
      labels: {{- include "spillway.labels" $part | nindent 8 }}
    spec:
      {{- include "spillway.pod" $part | nindent 6 }}
      {{- with .Values.api.pod }}{{ toYaml . | nindent 6 }}{{ end }}
      restartPolicy: Never
      volumes: {{ toJson .Values.extraVolumes }}
      containers:
        - {{ include "spillway.container" $part | indent 10 | trim }}
          command: [spillway, migrate]
          resources: {{ toJson .Values.api.resources }}
          volumeMounts: {{ toJson .Values.extraVolumeMounts }}
          env:
            - {{ include "spillway.secret" (list .Values.secrets.shared "SPILLWAY_DATABASE_URL" false) }}
            {{- include "spillway.items" .Values.extraEnv | indent 12 }}
