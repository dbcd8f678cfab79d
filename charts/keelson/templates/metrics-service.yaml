{{- if .Values.metrics.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "keelson.fullname" . }}-metrics
  namespace: {{ include "keelson.namespace" . | quote }}
  labels:
    {{- include "keelson.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "keelson.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
{{- end }}
