{{/* For each secret variable that is set: the Secret and key that hold it, and its value if that Secret is ours. */}}
{{- define "openfga.secretSources" -}}
{{- $store := .Values.datastore -}}
{{- $ours := printf "%s-datastore-secret" (include "openfga.fullname" .) -}}
{{- $sources := dict -}}
{{- range $field := list "uri" "username" "password" -}}
  {{- $variable := printf "DATASTORE_%s" (upper $field) -}}
  {{- $key := index $store.secretKeys (printf "%sKey" $field) -}}
  {{- if and (eq $field "uri") $store.uriSecret -}}
    {{- $_ := set $sources $variable (dict "name" $store.uriSecret "key" "uri") -}}
  {{- else if and $store.existingSecret $key -}}
    {{- $_ := set $sources $variable (dict "name" $store.existingSecret "key" $key) -}}
  {{- else if index $store $field -}}
    {{- $_ := set $sources $variable (dict "name" $ours "key" $field "value" (index $store $field)) -}}
  {{- end -}}
{{- end -}}
{{- with .Values.authn.preshared -}}
  {{- if .keysSecret -}}
    {{- $_ := set $sources "AUTHN_PRESHARED_KEYS" (dict "name" .keysSecret "key" "keys") -}}
  {{- else if .keys -}}
    {{- $_ := set $sources "AUTHN_PRESHARED_KEYS" (dict "name" $ours "key" "keys" "value" (join "," .keys)) -}}
  {{- end -}}
{{- end -}}
{{ toJson $sources }}
{{- end }}

{{- define "openfga.environment" -}}
{{- $v := .Values -}}
{{- $settings := dict
  "DATASTORE_ENGINE" $v.datastore.engine
  "DATASTORE_MAX_OPEN_CONNS" $v.datastore.maxOpenConns
  "DATASTORE_MAX_IDLE_CONNS" $v.datastore.maxIdleConns
  "DATASTORE_CONN_MAX_IDLE_TIME" $v.datastore.connMaxIdleTime
  "DATASTORE_CONN_MAX_LIFETIME" $v.datastore.connMaxLifetime
  "DATASTORE_METRICS_ENABLED" $v.datastore.metrics.enabled
  "GRPC_ADDR" $v.grpc.addr
  "GRPC_TLS_ENABLED" $v.grpc.tls.enabled
  "GRPC_TLS_CERT" $v.grpc.tls.cert
  "GRPC_TLS_KEY" $v.grpc.tls.key
  "HTTP_ENABLED" $v.http.enabled
  "HTTP_ADDR" $v.http.addr
  "HTTP_TLS_ENABLED" $v.http.tls.enabled
  "HTTP_TLS_CERT" $v.http.tls.cert
  "HTTP_TLS_KEY" $v.http.tls.key
  "HTTP_UPSTREAM_TIMEOUT" $v.http.upstreamTimeout
  "HTTP_CORS_ALLOWED_ORIGINS" $v.http.corsAllowedOrigins
  "HTTP_CORS_ALLOWED_HEADERS" $v.http.corsAllowedHeaders
  "AUTHN_METHOD" $v.authn.method
  "AUTHN_OIDC_AUDIENCE" $v.authn.oidc.audience
  "AUTHN_OIDC_ISSUER" $v.authn.oidc.issuer
  "PLAYGROUND_ENABLED" $v.playground.enabled
  "PLAYGROUND_PORT" ($v.playground.enabled | ternary $v.playground.port "")
  "LOG_LEVEL" $v.log.level
  "LOG_FORMAT" $v.log.format
  "LOG_TIMESTAMP_FORMAT" $v.log.timestampFormat
  "METRICS_ENABLED" $v.telemetry.metrics.enabled
  "METRICS_ADDR" $v.telemetry.metrics.addr
  "METRICS_ENABLE_RPC_HISTOGRAMS" $v.telemetry.metrics.enableRPCHistograms
  "TRACE_ENABLED" $v.telemetry.trace.enabled
  "TRACE_SAMPLE_RATIO" $v.telemetry.trace.sampleRatio
  "TRACE_OTLP_ENDPOINT" $v.telemetry.trace.otlp.endpoint
  "TRACE_OTLP_TLS_ENABLED" $v.telemetry.trace.otlp.tls.enabled
  "CHECK_QUERY_CACHE_ENABLED" $v.checkQueryCache.enabled
  "CHECK_QUERY_CACHE_LIMIT" $v.checkQueryCache.limit
  "CHECK_QUERY_CACHE_TTL" $v.checkQueryCache.ttl
  "EXPERIMENTALS" $v.experimentals
  "REQUEST_TIMEOUT" $v.requestTimeout
-}}
{{- $all := dict -}}
{{- range $name, $value := $settings -}}
  {{- with include "openfga.text" $value -}}
    {{- $_ := set $all (print "OPENFGA_" $name) (dict "value" .) -}}
  {{- end -}}
{{- end -}}
{{- range $name, $source := include "openfga.secretSources" . | fromJson -}}
  {{- $_ := set $all (print "OPENFGA_" $name) (dict "valueFrom" (dict "secretKeyRef" (omit $source "value"))) -}}
{{- end -}}
{{- /* A name may stand only once under server-side apply, so the user's replaces ours. */ -}}
{{- range $v.extraEnvVars -}}
  {{- $_ := unset $all .name -}}
{{- end -}}
{{- $list := list -}}
{{- range $name, $variable := $all -}}
  {{- $list = append $list (set $variable "name" $name) -}}
{{- end -}}
{{ concat $list $v.extraEnvVars | toYaml }}
{{- end }}
