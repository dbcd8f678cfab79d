{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "keelson.serviceAccountName" . | quote }}
  namespace: {{ include "keelson.namespace" . | quote }}
  labels:
    {{- include "keelson.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
