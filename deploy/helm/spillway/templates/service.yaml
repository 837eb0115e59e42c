apiVersion: v1
kind: Service
metadata: {{- include "spillway.metadata" (list . "api") | nindent 2 }}
spec:
  selector: {{- include "spillway.labels" (list . "api") | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http}]
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "spillway.name" (list . "metrics") }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: spillway, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  podMetricsEndpoints: [{port: ops, interval: 15s}]
{{- end }}
