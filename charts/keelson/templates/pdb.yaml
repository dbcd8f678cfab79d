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
{{- range $part := include "keelson.parts" . | fromJsonArray }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "keelson.metadata" (list $ $part $part.name) }}
spec:
  {{- default (dict "maxUnavailable" 1) $budget | toYaml | nindent 2 }}
  selector:
    matchLabels:
      {{- include "keelson.selectorLabels" (list $ $part) | nindent 6 }}
{{- end }}
{{- end }}
