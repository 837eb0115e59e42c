{{/* Each of these takes (list $ "api"), or another part's name. */}}

{{- define "spillway.name" -}}
{{ (first .).Release.Name | trunc 50 | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{- define "spillway.labels" -}}
app.kubernetes.io/name: spillway
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "spillway.metadata" -}}
name: {{ include "spillway.name" . }}
labels: {{- include "spillway.labels" . | nindent 2 }}
{{- end }}

{{- define "spillway.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "spillway.container" -}}
name: {{ last . }}
image: {{ required "Set image to the one that you built from deploy/Dockerfile." (first .).Values.image | quote }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{/* This one takes (list SECRET KEY OPTIONAL). */}}
{{- define "spillway.secret" -}}
{name: {{ index . 1 }}, valueFrom: {secretKeyRef: {name: {{ index . 0 | quote }}, key: {{ index . 1 }}, optional: {{ index . 2 }}}}}
{{- end }}

{{/* This one takes a list, and continues another with its items. */}}
{{- define "spillway.items" }}
{{- range . }}
- {{ toJson . }}
{{- end }}
{{- end }}
