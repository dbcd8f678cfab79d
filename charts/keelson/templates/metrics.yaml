{{- $metrics := .Values.metrics }}
{{- range $name := list "serviceMonitor" "prometheusRule" "dashboard" }}
{{- if and (dig $name "enabled" false $metrics) (not $metrics.enabled) }}{{ fail (printf "metrics.%s.enabled needs metrics.enabled" $name) }}{{ end }}
{{- end }}
{{- if $metrics.enabled }}
{{- $parts := include "keelson.parts" . | fromJsonArray }}
{{- range $part := $parts }}
---
apiVersion: v1
kind: Service
{{ include "keelson.metadata" (list $ $part $part.metricsService) }}
  {{- if and $.Values.webhook.annotations (eq $part.metricsService $part.called) }}
  annotations:
    {{- toYaml $.Values.webhook.annotations | replace "NAME" $part.secret | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "keelson.selectorLabels" (list $ $part) | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
{{- if ($metrics.serviceMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "keelson.labelled" (list $ $part $part.name $metrics.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "keelson.selectorLabels" (list $ $part) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $metrics.serviceMonitor.interval }}
      # A series about an object carries that object's namespace.
      honorLabels: true
      {{- if $metrics.secure }}
      {{- $trust := dict "ca" (dict "secret" (dict "name" $part.secret "key" "ca.crt")) }}
      {{- $host := dict "serverName" (printf "%s.%s.svc" $part.called (include "keelson.namespace" $)) }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        {{- merge dict (default $trust $metrics.serviceMonitor.tlsConfig) $host | toYaml | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
{{- $part := first $parts }}
{{- if ($metrics.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "keelson.labelled" (list $ $part (include "keelson.fullname" .) $metrics.prometheusRule.labels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if ($metrics.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "keelson.labelled" (list $ $part (printf "%s-dashboard" (include "keelson.fullname" .)) $metrics.dashboard.labels) }}
data:
  keelson.json: {{ .Files.Get "files/dashboard.generated.json" | fromJson | toJson | quote }}
{{- end }}
{{- end }}
