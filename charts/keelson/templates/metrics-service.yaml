{{- if .Values.metrics.enabled }}
{{- range $part := include "keelson.parts" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
{{ include "keelson.metadata" (list $ $part (include "keelson.suffixed" (list $part.name "-metrics"))) }}
spec:
  selector:
    {{- include "keelson.selectorLabels" (list $ $part) | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
{{- end }}
{{- end }}
