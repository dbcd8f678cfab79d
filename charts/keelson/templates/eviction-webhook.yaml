{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- if $part.reviewsEvictions }}
{{ include "keelson.configuration" (list $ $part (printf "%s.redkey-eviction" (include "keelson.globalName" $))) }}
webhooks:
  - name: redkey-eviction.keelson.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    # Each Redkey's PodDisruptionBudget refuses its evictions while Keelson is down.
    failurePolicy: Ignore
    timeoutSeconds: 3
    {{- include "keelson.clientConfig" (list $ $part "/redkey-eviction") | nindent 4 }}
    {{- /* An objectSelector would be matched against the Eviction, which lacks the labels of its pod. */}}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/eviction]
        scope: Namespaced
    {{- with include "keelson.scope" $ }}
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: In, values: {{ splitList "," . | toJson }} }
    {{- end }}
{{- end }}
{{- end }}
