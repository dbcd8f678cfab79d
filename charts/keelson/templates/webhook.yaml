{{- if include "keelson.servesWebhooks" . }}
{{- $name := printf "%s-webhook" (include "keelson.fullname" .) }}
# The first replica to start fills this with a certificate.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ include "keelson.namespace" . | quote }}
  labels:
    {{- include "keelson.labels" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ include "keelson.namespace" . | quote }}
  labels:
    {{- include "keelson.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "keelson.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
# The operator keeps each caBundle, so none is rendered.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "keelson.globalName" . }}
  labels:
    {{- include "keelson.labels" . | nindent 4 }}
webhooks:
  {{- range $mode, $policy := dict "strict" "Fail" "best-effort" "Ignore" }}
  - name: {{ $mode }}.migration-gate.keelson.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $policy }}
    timeoutSeconds: 5
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ include "keelson.namespace" $ | quote }}
        path: /migration-gate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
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
