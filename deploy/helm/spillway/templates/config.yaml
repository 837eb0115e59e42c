{{- if hasKey .Values.env "SPILLWAY_SOURCE_URL" }}
{{- fail "Put SPILLWAY_SOURCE_URL in the Secret that secrets.source names. In env, the API would have it too." }}
{{- end }}
{{- range list "SPILLWAY_MAX_WORKERS" "SPILLWAY_WORKER_CONCURRENCY" "SPILLWAY_SOURCE_POOL_SIZE" "SPILLWAY_SHUTDOWN_GRACE" }}
{{- if hasKey $.Values.env . }}{{ fail (printf "The values under worker set %s. Take it out of env." .) }}{{ end }}
{{- end }}
{{- range list "SPILLWAY_S3_ENDPOINT" "SPILLWAY_S3_BUCKET" }}
{{- $_ := required (printf "Set env.%s." .) (get $.Values.env .) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "spillway.metadata" (list . "config") | nindent 2 }}
data:
  spillway.yaml: {{ required "Give your datasets with --set-file config=spillway.yaml." .Values.config | toJson }}
