{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- if has "patches" $part.modules }}
{{- with $.Values.inject.rules }}
---
{{ include "keelson.configuration" (list $ $part (printf "%s.inject" (include "keelson.globalName" $))) }}
webhooks:
  - name: inject.keelson.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    {{- include "keelson.clientConfig" (list $ $part "/inject") | nindent 4 }}
    rules:
      {{- range . }}
      - {{ merge dict . (dict "apiVersions" (list "*") "operations" (list "CREATE") "scope" "*") | toJson }}
      {{- end }}
    objectSelector:
      matchExpressions:
        - { key: keelson.dev/operator, operator: DoesNotExist }
    # So that an outage holds up annotated objects only.
    matchConditions:
      - name: has-a-patch
        expression: >-
          object != null && has(object.metadata) && has(object.metadata.annotations) &&
          'redhat-cop.redhat.io/patch' in object.metadata.annotations
{{- end }}
{{- with $.Values.inject.lookupRules }}
{{- $account := include "keelson.lookupAccount" $ }}
---
# No pod runs as this account. It is impersonated, to bound what a lookup can read.
apiVersion: v1
kind: ServiceAccount
{{ include "keelson.metadata" (list $ $part $account) }}
automountServiceAccountToken: false
{{- if $.Values.rbac.create }}
{{- include "keelson.grant" (dict "root" $ "part" $part "account" $account "name" (printf "%s.lookup" (include "keelson.globalName" $)) "rules" (toYaml .)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
