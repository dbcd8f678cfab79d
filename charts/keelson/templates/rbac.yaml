{{- if .Values.rbac.create }}
{{- $rights := .Files.Get "files/rights.generated.yaml" | fromYaml }}
{{- $scope := include "keelson.scope" . }}
{{- $rules := toYaml $rights.migrations }}
{{- range splitList "," $scope }}
{{- include "keelson.grant" (dict "root" $ "name" (printf "%s.migrations" (include "keelson.globalName" $)) "namespace" . "rules" $rules) }}
{{- end }}
{{- if .Values.leaderElection.enabled }}
{{- $lease := empty $scope | ternary "keelson-migrations" (printf "keelson-migrations-%s" (sha256sum $scope | trunc 10)) }}
{{- $own := toYaml $rights.lease | replace "NAME" $lease }}
{{- include "keelson.grant" (dict "root" $ "name" (include "keelson.fullname" $) "namespace" (include "keelson.namespace" $) "rules" $own) }}
{{- end }}
{{- end }}
