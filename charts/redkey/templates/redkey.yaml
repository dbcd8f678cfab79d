{{- $spec := omit .Values "name" "keep" "enabled" "global" | deepCopy }}
{{- range $field := list "image" "storage" "config" "resources" }}
{{- if not (get $spec $field) }}{{ $_ := unset $spec $field }}{{ end }}
{{- end }}
{{- if not (or (dig "auth" "secret" "" $spec) (dig "auth" "overlapSeconds" 0 $spec)) }}{{ $_ := unset $spec "auth" }}{{ end }}
{{- if not (hasKey $spec "ephemeral") }}{{ $_ := set $spec "ephemeral" (empty .Values.storage) }}{{ end }}
{{- if has .Values.mode (list "standalone" "replication") }}{{ $_ := set $spec "primaries" (min 1 (int $spec.primaries)) }}{{ end }}
{{- if eq (default "" .Values.mode) "standalone" }}{{ $_ := set $spec "replicasPerPrimary" 0 }}{{ end }}
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: {{ default .Release.Name .Values.name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: {{ .Chart.Name }}
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
  {{- if .Values.keep }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
