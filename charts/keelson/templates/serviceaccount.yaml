{{- if .Values.serviceAccount.create }}
{{- range $part := include "keelson.parts" . | fromJsonArray }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "keelson.metadata" (list $ $part $part.account) }}
    # /inject makes no lookups for an account with this label.
    keelson.dev/operator: "true"
  {{- with $.Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
