{{- if .Values.podDisruptionBudget.enabled }}
{{- $budget := dict }}
{{- range $field := list "maxUnavailable" "minAvailable" }}
{{- $value := index $.Values.podDisruptionBudget $field }}
{{- if not (kindIs "invalid" $value) }}
{{- $_ := set $budget $field $value }}
{{- end }}
{{- end }}
{{- if gt (len $budget) 1 }}
{{- fail "set podDisruptionBudget.maxUnavailable or podDisruptionBudget.minAvailable, not both" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "keelson.fullname" . | quote }}
  namespace: {{ include "keelson.namespace" . | quote }}
  labels:
    {{- include "keelson.labels" . | nindent 4 }}
spec:
  {{- default (dict "maxUnavailable" 1) $budget | toYaml | nindent 2 }}
  selector:
    matchLabels:
      {{- include "keelson.selectorLabels" . | nindent 6 }}
{{- end }}
