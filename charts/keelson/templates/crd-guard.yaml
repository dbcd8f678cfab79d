{{- $guard := .Values.crdGuard }}
{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- if has "crd-guard" $part.modules }}
{{- if not $guard.groups }}{{ fail "crdGuard.groups must name the API groups to protect" }}{{ end }}
{{ include "keelson.configuration" (list $ $part (printf "%s.crd-guard" (include "keelson.globalName" $))) }}
webhooks:
  - name: crd-guard.keelson.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ eq $guard.mode "warn" | ternary "Ignore" $guard.failurePolicy }}
    timeoutSeconds: 10
    {{- include "keelson.clientConfig" (list $ $part "/crd-guard") | nindent 4 }}
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE, DELETE]
        resources: [customresourcedefinitions]
        scope: Cluster
    matchConditions:
      - name: guarded-group
        expression: {{ printf "oldObject.spec.group in %s" (toJson $guard.groups) | quote }}
      # So that the annotation which overrides the guard can be set while Keelson is down.
      - name: spec-changes
        expression: request.operation == 'DELETE' || object.spec != oldObject.spec
{{- end }}
{{- end }}
