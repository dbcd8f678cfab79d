{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- if has "pipelines" $part.modules }}
{{- $account := include "keelson.pipelineAccount" $ }}
{{- $name := printf "%s.pipeline-account" (include "keelson.globalName" $) }}
---
# No pod runs as this account. It is impersonated for Operators that name none.
apiVersion: v1
kind: ServiceAccount
{{ include "keelson.metadata" (list $ $part $account) }}
    keelson.dev/operator: "true"
automountServiceAccountToken: false
{{- if $.Values.rbac.create }}
{{- include "keelson.grant" (dict "root" $ "part" $part "account" $account "name" $name "rules" (toYaml $.Values.pipelines.rules)) }}
{{- include "keelson.grant" (dict "root" $ "part" $part "account" $account "name" (printf "%s.aggregated" $name) "aggregates" "keelson.dev/aggregate-to-pipelines") }}
{{- end }}
{{- end }}
{{- end }}
