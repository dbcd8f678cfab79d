{{- $namespace := include "keelson.namespace" . }}
{{- $settings := .Values.webhook }}
{{- if and $settings.caBundle (ne $settings.certs "secret") }}{{ fail "webhook.caBundle needs webhook.certs: secret" }}{{ end }}
{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- if $part.hasCertificate }}
{{- $services := prepend $part.aliases $part.service }}
{{- range $part.servesWebhooks | ternary $services list }}
---
apiVersion: v1
kind: Service
{{ include "keelson.metadata" (list $ $part .) }}
  {{- if and $settings.annotations (eq . $part.called) }}
  annotations:
    {{- toYaml $settings.annotations | replace "NAME" $part.secret | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "keelson.selectorLabels" (list $ $part) | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
{{- end }}
{{- if eq $settings.certs "self" }}
---
# The first replica to start fills this with a certificate.
apiVersion: v1
kind: Secret
{{ include "keelson.metadata" (list $ $part $part.secret) }}
{{- else if eq $settings.certs "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "keelson.metadata" (list $ $part $part.service) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "keelson.metadata" (list $ $part $part.certificate) }}
spec:
  secretName: {{ $part.secret }}
  issuerRef:
    kind: Issuer
    name: {{ $part.service }}
  dnsNames:
    {{- range $part.hosts }}
    - {{ . }}.{{ $namespace }}.svc
    {{- end }}
{{- end }}
{{- with and $part.servesWebhooks $settings.clientCA }}
---
apiVersion: v1
kind: ConfigMap
{{ include "keelson.metadata" (list $ $part $part.service) }}
data:
  ca.crt: {{ toJson . }}
{{- end }}
{{- if and $part.servesWebhooks $settings.networkPolicy.enabled }}
{{- if not $settings.networkPolicy.from }}{{ fail "webhook.networkPolicy.from must name the API servers; an empty list would admit everyone" }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "keelson.metadata" (list $ $part $part.service) }}
spec:
  podSelector:
    matchLabels:
      {{- include "keelson.selectorLabels" (list $ $part) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ int $part.ports.webhook }}
      from:
        {{- toYaml $settings.networkPolicy.from | nindent 8 }}
    - ports:
        - port: {{ int $part.ports.health }}
        {{- if $part.servesViews }}
        - port: 8443
        {{- end }}
        {{- if $.Values.metrics.enabled }}
        - port: {{ int $part.ports.metrics }}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
