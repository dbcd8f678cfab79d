{{- if .Values.rbac.create }}
{{- $rights := .Files.Get "files/rights.generated.yaml" | fromYaml }}
{{- $scope := include "keelson.scope" . }}
{{- $rules := .Values.migrations.gate.enabled | ternary $rights.gate list | concat $rights.migrations | toYaml }}
{{- range splitList "," $scope }}
{{- include "keelson.grant" (dict "root" $ "name" (printf "%s.migrations" (include "keelson.globalName" $)) "namespace" . "rules" $rules) }}
{{- end }}
{{- $own := list }}
{{- if .Values.leaderElection.enabled }}
{{- $suffix := empty $scope | ternary "" (printf "-%s" (sha256sum $scope | trunc 10)) }}
{{- range list "migrations" (.Values.migrations.gate.enabled | ternary "migration-gate" "") | compact }}
{{- $own = append $own (toYaml $rights.lease | replace "NAME" (printf "keelson-%s%s" . $suffix)) }}
{{- end }}
{{- end }}
{{- if include "keelson.servesWebhooks" . }}
{{- $name := include "keelson.globalName" . }}
{{- $own = append $own (toYaml $rights.certificate | replace "NAME" (printf "%s-webhook" (include "keelson.fullname" .))) }}
{{- include "keelson.grant" (dict "root" $ "name" (printf "%s.webhooks" $name) "rules" (toYaml $rights.mutatingConfiguration | replace "NAME" $name)) }}
{{- end }}
{{- if $own }}
{{- include "keelson.grant" (dict "root" $ "name" (include "keelson.fullname" $) "namespace" (include "keelson.namespace" $) "rules" (join "\n" $own)) }}
{{- end }}
{{- end }}
