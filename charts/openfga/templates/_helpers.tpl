{{- define "openfga.name" -}}
{{ default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "openfga.fullname" -}}
{{- $name := include "openfga.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{ default $joined .Values.fullnameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "openfga.selectorLabels" -}}
app.kubernetes.io/name: {{ include "openfga.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Keelson finds the Deployment by part-of and component. */}}
{{- define "openfga.labels" -}}
{{- $ours := dict "app.kubernetes.io/part-of" "openfga" "app.kubernetes.io/component" "authorization-controller" "app.kubernetes.io/managed-by" .Release.Service -}}
{{ merge $ours (include "openfga.selectorLabels" . | fromYaml) .Values.commonLabels | toYaml }}
{{- end }}

{{/* Takes root, name and, if there are any, annotations. */}}
{{- define "openfga.metadata" -}}
metadata:
  name: {{ .name | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "openfga.labels" .root | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "openfga.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "openfga.fullname" .) "default") }}
{{- end }}

{{- define "openfga.port" -}}
{{ splitList ":" . | last }}
{{- end }}

{{/* A scalar as text. JSON keeps a large number from being written with an exponent. */}}
{{- define "openfga.text" -}}
{{ if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end }}
{{- end }}
