apiVersion: v1
kind: Service
{{ include "openfga.metadata" (dict "root" . "name" (include "openfga.fullname" .) "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type | quote }}
  selector:
    {{- include "openfga.selectorLabels" . | nindent 4 }}
  ports:
    - { name: grpc, targetPort: grpc, port: {{ include "openfga.port" .Values.grpc.addr }} }
    {{- if .Values.http.enabled }}
    - { name: http, targetPort: http, port: {{ int .Values.service.port }} }
    {{- end }}
    {{- if .Values.telemetry.metrics.enabled }}
    - { name: metrics, targetPort: metrics, port: {{ include "openfga.port" .Values.telemetry.metrics.addr }} }
    {{- end }}
