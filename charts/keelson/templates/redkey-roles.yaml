{{- if and .Values.redkey.enabled .Values.rbac.create .Values.clusterWide }}
{{- $part := include "keelson.parts" . | fromJsonArray | first }}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "admin" (list "get" "list" "watch" "create" "update" "patch" "delete") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "keelson.globalName" $ }}.redkey-{{ $role }}
  labels:
    {{- include "keelson.labels" (list $ $part) | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [redkey.inditex.dev]
    resources: [redkeys, redkeys/scale]
    verbs: {{ toJson $verbs }}
  - apiGroups: [keelson.dev]
    resources: [redkeybackups]
    verbs: {{ toJson $verbs }}
  - apiGroups: [redkey.inditex.dev]
    resources: [redkeyconfigs]
    verbs: [get, list, watch]
{{- end }}
{{- end }}
