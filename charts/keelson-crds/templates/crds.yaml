{{- /* They are templates, because Helm never upgrades what is in a crds folder. */}}
{{- range $path, $_ := .Files.Glob "files/*/*.yaml" }}
{{- if (index $.Values (dir $path | base)).enabled }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (dict
  "app.kubernetes.io/name" $.Chart.Name
  "app.kubernetes.io/instance" $.Release.Name
  "app.kubernetes.io/version" $.Chart.AppVersion
  "app.kubernetes.io/managed-by" $.Release.Service) }}
{{- if $.Values.keep }}
{{- $_ := set $crd.metadata "annotations" (dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled") }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
