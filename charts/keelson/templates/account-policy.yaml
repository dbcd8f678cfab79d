{{- /* YAML reads a bare Off as false. */}}
{{- if has .Values.accountPolicy (list "Deny" "Warn") }}
{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- if has "patches" $part.modules }}
{{- $name := printf "%s.patch-accounts" (include "keelson.globalName" $) }}
---
# Without this, whoever may create a Patch could act as any account in its namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "keelson.labels" (list $ $part) | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [redhatcop.redhat.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [patches]
  matchConditions:
    - name: sets-the-spec
      expression: oldObject == null || object.?spec != oldObject.?spec
  variables:
    - name: named
      expression: object.?spec.?serviceAccountRef.?name.orValue('')
    - name: account
      expression: "variables.named == '' ? 'default' : variables.named"
  validations:
    - expression: >-
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(variables.account)
        .check('impersonate').allowed()
      reason: Forbidden
      messageExpression: >-
        'a Patch acts as its ServiceAccount, so its author needs the right to impersonate serviceaccounts "' +
        variables.account + '" in namespace ' + request.namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "keelson.labels" (list $ $part) | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ $.Values.accountPolicy }}]
{{- end }}
{{- end }}
{{- end }}
