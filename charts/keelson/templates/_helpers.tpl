{{- define "keelson.name" -}}
{{ default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Leaves room for the suffixes of the objects named after it. */}}
{{- define "keelson.fullname" -}}
{{- $name := include "keelson.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- $full := default $joined .Values.fullnameOverride -}}
{{ gt (len $full) 52 | ternary (printf "%s-%s" (trunc 43 $full | trimSuffix "-") (sha256sum $full | trunc 8)) $full }}
{{- end }}

{{- define "keelson.namespace" -}}
{{ default .Release.Namespace .Values.namespaceOverride }}
{{- end }}

{{/* For objects outside the release's namespace, where two releases of one name could meet. */}}
{{- define "keelson.globalName" -}}
{{ include "keelson.fullname" . }}.{{ include "keelson.namespace" . }}
{{- end }}

{{- define "keelson.selectorLabels" -}}
app.kubernetes.io/name: {{ include "keelson.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "keelson.labels" -}}
{{ include "keelson.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "keelson.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{ default (include "keelson.fullname" .) .Values.serviceAccount.name }}
{{- else -}}
{{ required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{/* The watched namespaces, sorted and joined by commas. Empty when cluster-wide. */}}
{{- define "keelson.scope" -}}
{{- if not .Values.clusterWide -}}
{{ default (list (include "keelson.namespace" .)) .Values.watchNamespaces | sortAlpha | join "," }}
{{- else if .Values.watchNamespaces -}}
{{ fail "set watchNamespaces or clusterWide, not both" }}
{{- end -}}
{{- end }}

{{/* Not empty when something needs the webhook server. */}}
{{- define "keelson.servesWebhooks" -}}
{{ if and .Values.migrations.gate.enabled .Values.migrations.gate.webhook }}true{{ end }}
{{- end }}

{{/* A role and its binding. Takes root, name, rules, and a namespace unless the role is cluster-wide. */}}
{{- define "keelson.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "keelson.labels" .root | nindent 4 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "keelson.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "keelson.serviceAccountName" .root | quote }}
    namespace: {{ include "keelson.namespace" .root | quote }}
{{- end }}
