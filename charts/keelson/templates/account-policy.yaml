{{- /* YAML reads a bare Off as false. */}}
{{- if has .Values.accountPolicy (list "Deny" "Warn") }}
{{- $policies := dict
  "patches" (dict
    "group" "redhatcop.redhat.io" "resource" "patches" "subject" "a Patch"
    "namespace" "request.namespace" "account" "default")
  "pipelines" (dict
    "group" "dcontroller.io" "resource" "operators" "subject" "an Operator"
    "namespace" (printf "has(object.spec.serviceAccountRef) ? object.spec.serviceAccountRef['namespace'] : '%s'" (include "keelson.namespace" .))
    "account" (include "keelson.pipelineAccount" .)) }}
{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- range $module := without $part.modules "migrations" "redkey" "crd-guard" }}
{{- $name := printf "%s.%s-accounts" (include "keelson.globalName" $) $module }}
{{- $policy := get $policies $module }}
---
# Without this, whoever may create {{ $policy.subject }} could act as any account that it can name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "keelson.labels" (list $ $part) | nindent 4 }}
spec:
  failurePolicy: Fail
  {{- /* This is one atomic field, so an apply that left out the server's defaults would conflict with them. */}}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [{{ $policy.group }}]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ $policy.resource }}]
        scope: "*"
  matchConditions:
    - name: sets-the-spec
      expression: oldObject == null || object.?spec != oldObject.?spec
  variables:
    - name: named
      expression: object.?spec.?serviceAccountRef.?name.orValue('')
    - name: account
      expression: "variables.named == '' ? '{{ $policy.account }}' : variables.named"
    - name: where
      expression: {{ quote $policy.namespace }}
  validations:
    - expression: >-
        authorizer.group('').resource('serviceaccounts').namespace(variables.where).name(variables.account)
        .check('impersonate').allowed()
      reason: Forbidden
      messageExpression: >-
        '{{ $policy.subject }} acts as its ServiceAccount, so its author needs the right to impersonate serviceaccounts "' +
        variables.account + '" in namespace ' + variables.where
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
