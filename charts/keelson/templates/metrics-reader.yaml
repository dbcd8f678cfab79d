{{- $part := include "keelson.parts" . | fromJsonArray | first }}
{{- if and $part.securesMetrics .Values.rbac.create }}
{{- $name := printf "%s.metrics-reader" (include "keelson.globalName" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "keelson.labels" (list $ $part) | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- with .Values.metrics.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "keelson.labels" (list $ $part) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name | quote }}
subjects:
  {{- range . }}
  - {{ merge (dict "kind" "ServiceAccount") . | toJson }}
  {{- end }}
{{- end }}
{{- end }}
