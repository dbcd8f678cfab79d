{{- if .Values.rbac.create }}
{{- $rights := .Files.Get "files/rights.generated.yaml" | fromYaml }}
{{- $scope := include "keelson.scope" . }}
{{- $global := include "keelson.globalName" . }}
{{- $byModule := dict
  "migrations" (.Values.migrations.gate.enabled | ternary $rights.gate list | concat $rights.migrations)
  "patches" (empty .Values.inject.lookupRules | ternary list $rights.injectLookups | concat $rights.patches)
  "pipelines" $rights.pipelines
  "redkey" $rights.redkey
  "crd-guard" $rights.crdGuard }}
{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- range $module := $part.modules }}
{{- range splitList "," $scope }}
{{- include "keelson.grant" (dict "root" $ "part" $part "name" (printf "%s.%s" $global $module) "namespace" . "rules" (get $byModule $module | toYaml)) }}
{{- end }}
{{- end }}
{{- if has "crd-guard" $part.modules }}
{{- $lists := list (dict "apiGroups" $.Values.crdGuard.groups "resources" (list "*") "verbs" (list "list")) }}
{{- include "keelson.grant" (dict "root" $ "part" $part "name" (printf "%s.crd-guard.objects" $global) "rules" (toYaml $lists)) }}
{{- end }}
{{- /* An install that has nothing else outside its namespaces may have no right to create a ClusterRole. */}}
{{- if and (has "redkey" $part.modules) (or $.Values.clusterWide $part.servesWebhooks $part.securesMetrics) }}
{{- include "keelson.grant" (dict "root" $ "part" $part "name" (printf "%s.redkey.nodes" $global) "rules" (toYaml $rights.redkeyNodes)) }}
{{- end }}
{{- if $part.gates }}
{{- $rules := toYaml $rights.passList | replace "NAME" (quote $global) }}
{{- include "keelson.grant" (dict "root" $ "part" $part "name" (printf "%s.migration-gate" $global) "rules" $rules) }}
{{- end }}
{{- if $part.securesMetrics }}
{{- $name := printf "%s.%s.metrics" $part.name (include "keelson.namespace" $) }}
{{- include "keelson.grant" (dict "root" $ "part" $part "name" $name "rules" (toYaml $rights.secureMetrics)) }}
{{- end }}

{{- $own := or (has "patches" $part.modules) (has "pipelines" $part.modules) | ternary (list (toYaml $rights.revertRecords)) list }}
{{- if $.Values.leaderElection.enabled }}
{{- $suffix := empty $scope | ternary "" (printf "-%s" (sha256sum $scope | trunc 10)) }}
{{- range $part.leases }}
{{- $own = append $own (toYaml $rights.lease | replace "NAME" (printf "keelson-%s%s" . $suffix)) }}
{{- end }}
{{- end }}
{{- if and $part.hasCertificate (eq $.Values.webhook.certs "self") }}
{{- $own = append $own (toYaml $rights.certificate | replace "NAME" $part.secret) }}
{{- $rules := list }}
{{- range $part.configurations }}
{{- $rules = append $rules (toYaml $rights.mutatingConfiguration | replace "NAME" (quote .)) }}
{{- end }}
{{- range $part.validating }}
{{- $rules = append $rules (toYaml $rights.validatingConfiguration | replace "NAME" (quote .)) }}
{{- end }}
{{- if $rules }}
{{- $name := printf "%s.%s.webhooks" $part.name (include "keelson.namespace" $) }}
{{- include "keelson.grant" (dict "root" $ "part" $part "name" $name "rules" (join "\n" $rules)) }}
{{- end }}
{{- end }}
{{- if $own }}
{{- include "keelson.grant" (dict "root" $ "part" $part "name" $part.name "namespace" (include "keelson.namespace" $) "rules" (join "\n" $own)) }}
{{- end }}
{{- end }}
{{- end }}
