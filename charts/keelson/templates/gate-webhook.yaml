{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- if and $part.configurations (has "migrations" $part.modules) }}
{{ include "keelson.configuration" (list $ $part (include "keelson.globalName" $)) }}
webhooks:
  {{- range $mode, $policy := dict "strict" "Fail" "best-effort" "Ignore" }}
  - name: {{ $mode }}.migration-gate.keelson.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $policy }}
    timeoutSeconds: 5
    {{- include "keelson.clientConfig" (list $ $part "/migration-gate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - { key: keelson.dev/migration-gate, operator: In, values: [{{ $mode }}] }
        - { key: keelson.dev/operator, operator: DoesNotExist }
    {{- with include "keelson.scope" $ }}
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: In, values: {{ splitList "," . | toJson }} }
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
