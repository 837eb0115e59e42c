{{- range $name := list "api" "worker" }}
{{- $part := list $ $name }}
{{- $own := get $.Values $name }}
{{- if or (lt (int $own.minReplicas) 1) (lt (int $own.maxReplicas) (int $own.minReplicas)) }}
{{- fail (printf "%s.minReplicas must be at least 1, and %s.maxReplicas at least that." $name $name) }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "spillway.metadata" $part | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "spillway.name" $part }}}
  minReplicas: {{ $own.minReplicas }}
  maxReplicas: {{ $own.maxReplicas }}
  {{- if eq $name "api" }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ $own.targetCPUPercent }}}}
  {{- else }}
  # A worker that is stopped hands its reports back, and they start again from their first row.
  behavior: {scaleDown: {stabilizationWindowSeconds: 900}}
  metrics:
    - type: External
      external:
        metric: {name: spillway_reports_runnable}
        # Long reports may have all of a worker's slots but one.
        target: {type: AverageValue, averageValue: {{ max 1 (sub (min $own.concurrency (sub $own.sourcePoolSize 1)) 1) | quote }}}
  {{- end }}
{{- end }}
