{{- define "keelson.name" -}}
{{ default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Leaves room for the suffixes of the objects named after it. */}}
{{- define "keelson.fullname" -}}
{{- $name := include "keelson.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- $full := default $joined .Values.fullnameOverride -}}
{{ gt (len $full) 52 | ternary (printf "%s-%s" (trunc 43 $full | trimSuffix "-") (sha256sum $full | trunc 8)) $full }}
{{- end }}

{{- define "keelson.namespace" -}}
{{ default .Release.Namespace .Values.namespaceOverride }}
{{- end }}

{{/* For objects outside the release's namespace, where two releases of one name could meet. */}}
{{- define "keelson.globalName" -}}
{{ include "keelson.fullname" . }}.{{ include "keelson.namespace" . }}
{{- end }}

{{/* A name of at most 63 characters. Takes a list of the stem and the suffix, which is kept whole. */}}
{{- define "keelson.suffixed" -}}
{{- $stem := first . }}
{{- $room := sub 63 (len (last .)) | int }}
{{- gt (len $stem) $room | ternary (printf "%s-%s" (trunc (sub $room 9 | int) $stem | trimSuffix "-") (sha256sum $stem | trunc 8)) $stem }}{{ last . }}
{{- end }}

{{/*
"true" if the eviction webhook is on. Where redkey.evictionWebhook is unset, as after --reuse-values, it is on unless
the install avoids cluster-scoped objects, or would need roles or a certificate that the user has not provided.
Takes a list of the root and whether the Deployment serves other webhooks.
*/}}
{{- define "keelson.reviewsEvictions" -}}
{{- $values := (first .).Values }}
{{- $mayBeGlobal := or $values.clusterWide $values.migrations.gate.webhook }}
{{- $hasCertificate := or (last .) (ne $values.webhook.certs "secret") }}
{{- $chosen := $values.redkey.evictionWebhook }}
{{- and $values.redkey.enabled (kindIs "bool" $chosen | ternary $chosen (and $mayBeGlobal $values.rbac.create $hasCertificate)) }}
{{- end }}

{{/*
The Deployments to render, as a JSON list. Modules that run users' programs get one apart, "programs", with an account
of its own, so that a runaway template cannot take the others down.
*/}}
{{- define "keelson.parts" -}}
{{- $parts := list }}
{{- $accounts := .Values.serviceAccount }}
{{- $fullname := include "keelson.fullname" . }}
{{- $modules := list (.Values.migrations.enabled | ternary "migrations" "") (.Values.redkey.enabled | ternary "redkey" "") (.Values.crdGuard.enabled | ternary "crd-guard" "") | compact }}
{{- if $modules }}
{{- $gate := .Values.migrations.enabled | ternary .Values.migrations.gate (dict "enabled" false) }}
{{- $gates := and $gate.enabled $gate.webhook | default false }}
{{- $guards := .Values.crdGuard.enabled }}
{{- $evictions := include "keelson.reviewsEvictions" (list . (or $gates $guards)) | eq "true" }}
{{- $global := include "keelson.globalName" . }}
{{- $account := $accounts.create | ternary (default $fullname $accounts.name) $accounts.name }}
{{- $parts = append $parts (dict
  "component" "operator"
  "name" $fullname
  "account" (required "serviceAccount.name is required when serviceAccount.create is false" $account)
  "modules" $modules
  "leases" (append $modules ($gate.enabled | ternary "migration-gate" "") | compact)
  "gates" $gates
  "reviewsEvictions" $evictions
  "servesWebhooks" (or $gates $guards $evictions)
  "servesViews" false
  "configurations" ($gates | ternary (list $global) list)
  "validating" (list ($guards | ternary (printf "%s.crd-guard" $global) "") ($evictions | ternary (printf "%s.redkey-eviction" $global) "") | compact)
  "aliases" list) }}
{{- end }}
{{- if and (not .Values.patches.enabled) (or .Values.inject.rules .Values.inject.lookupRules .Values.inject.upstreamNames .Values.webhook.extraConfigurations) }}
{{- fail "inject needs patches.enabled" }}
{{- end }}
{{- $programs := list (.Values.patches.enabled | ternary "patches" "") (.Values.pipelines.enabled | ternary "pipelines" "") | compact }}
{{- if $programs }}
{{- if not .Values.clusterWide }}{{ fail (printf "%s.enabled needs clusterWide: true" (first $programs)) }}{{ end }}
{{- $name := printf "%s-programs" $fullname }}
{{- $account := $accounts.create | ternary (default $name $accounts.programsName) $accounts.programsName }}
{{- $own := empty .Values.inject.rules | ternary list (list (printf "%s.inject" (include "keelson.globalName" .))) }}
{{- $configurations := concat $own .Values.webhook.extraConfigurations }}
{{- $aliases := list "patch-operator-webhook-service" "patch-operator-controller-manager-service" }}
{{- $parts = append $parts (dict
  "component" "programs"
  "name" $name
  "account" (required "serviceAccount.programsName is required when serviceAccount.create is false" $account)
  "modules" $programs
  "leases" $programs
  "gates" false
  "reviewsEvictions" false
  "servesViews" (and .Values.pipelines.enabled .Values.pipelines.viewServer)
  "servesWebhooks" (or (not (empty $configurations)) .Values.inject.upstreamNames)
  "configurations" $configurations
  "validating" list
  "aliases" (.Values.inject.upstreamNames | ternary $aliases list)) }}
{{- end }}
{{- if not $parts }}{{ fail "every module is off; set migrations.enabled, patches.enabled, pipelines.enabled, redkey.enabled or crdGuard.enabled" }}{{ end }}
{{- range $parts }}
{{- $service := include "keelson.suffixed" (list .name "-webhook") }}
{{- $_ := set . "service" $service }}
{{- $_ := set . "metricsService" (include "keelson.suffixed" (list .name "-metrics")) }}
{{- $_ := set . "securesMetrics" (and $.Values.metrics.enabled $.Values.metrics.secure | default false) }}
{{- $_ := set . "hasCertificate" (or .servesWebhooks .servesViews .securesMetrics) }}
{{- $_ := set . "hostNetwork" (and $.Values.hostNetwork .servesWebhooks | default false) }}
{{- $shift := and .hostNetwork (eq .component "programs") | ternary 10 0 }}
{{- /* An upgrade with --reuse-values brings no defaults of the new chart. */}}
{{- $_ := set . "ports" (dict "webhook" (add $.Values.webhook.port $shift) "health" (add (($.Values.health).port | default 8081) $shift) "metrics" (add ($.Values.metrics.port | default 8080) $shift)) }}
{{- /* OpenShift's service CA certifies one Service, so it must be the one that existing configurations call. */}}
{{- $_ := set . "called" (eq $.Values.webhook.certs "secret" | ternary (first .aliases) "" | default $service) }}
{{- if and (eq $.Values.webhook.certs "secret") .securesMetrics (not .servesWebhooks) }}{{ $_ := set . "called" .metricsService }}{{ end }}
{{- $_ := set . "hosts" (.securesMetrics | ternary (list .metricsService) list | concat (list $service) .aliases) }}
{{- $_ := set . "certificate" (empty .aliases | ternary $service "webhook-server-cert") }}
{{- $secrets := dict "self" $service "cert-manager" .certificate "secret" (default $service $.Values.webhook.secretName) }}
{{- $_ := set . "secret" (get $secrets $.Values.webhook.certs) }}
{{- end }}
{{- toJson $parts }}
{{- end }}

{{/* This and the next take a list of the root and a part. */}}
{{- define "keelson.selectorLabels" -}}
app.kubernetes.io/name: {{ include "keelson.name" (first .) | quote }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ (last .).component }}
{{- end }}

{{- define "keelson.labels" -}}
{{ include "keelson.selectorLabels" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes a list of the root, a part and a name. */}}
{{- define "keelson.metadata" -}}
metadata:
  name: {{ last . | quote }}
  namespace: {{ include "keelson.namespace" (first .) | quote }}
  labels:
    {{- include "keelson.labels" (initial .) | nindent 4 }}
{{- end }}

{{/* The same, with labels of the user's as a fourth item. */}}
{{- define "keelson.labelled" -}}
metadata:
  name: {{ index . 2 | quote }}
  namespace: {{ include "keelson.namespace" (first .) | quote }}
  labels:
    {{- merge dict (last .) (include "keelson.labels" (slice . 0 2) | fromYaml) | toYaml | nindent 4 }}
{{- end }}

{{/* The head of a part's webhook configuration. Takes a list of the root, the part and a name. */}}
{{- define "keelson.configuration" -}}
{{- $root := first . }}
{{- $part := index . 1 }}
{{- $annotations := toJson $root.Values.webhook.annotations | replace "NAME" $part.secret | fromJson }}
{{- if eq $root.Values.webhook.certs "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" (include "keelson.namespace" $root) $part.certificate) }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: {{ has (last .) $part.validating | ternary "Validating" "Mutating" }}WebhookConfiguration
metadata:
  name: {{ last . | quote }}
  labels:
    {{- include "keelson.labels" (initial .) | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Takes a list of the root, a part and a path. */}}
{{- define "keelson.clientConfig" -}}
clientConfig:
  service:
    name: {{ (index . 1).called }}
    namespace: {{ include "keelson.namespace" (first .) | quote }}
    path: {{ last . }}
  {{- with (first .).Values.webhook.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
{{- end }}

{{- define "keelson.pipelineAccount" -}}
{{ include "keelson.fullname" . }}-pipelines
{{- end }}

{{- define "keelson.lookupAccount" -}}
{{ include "keelson.fullname" . }}-lookup
{{- end }}

{{/* The watched namespaces, sorted and joined by commas. Empty when cluster-wide. */}}
{{- define "keelson.scope" -}}
{{- if not .Values.clusterWide -}}
{{ default (list (include "keelson.namespace" .)) .Values.watchNamespaces | sortAlpha | join "," }}
{{- else if .Values.watchNamespaces -}}
{{ fail "set watchNamespaces or clusterWide, not both" }}
{{- end -}}
{{- end }}

{{/* A role and its binding. Takes root, part, name, rules or a label that it aggregates, a namespace unless the role is cluster-wide, and maybe an account. */}}
{{- define "keelson.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "keelson.labels" (list .root .part) | nindent 4 }}
{{- if .aggregates }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        {{ .aggregates }}: "true"
{{- else }}
rules:
  {{- .rules | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "keelson.labels" (list .root .part) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ default .part.account .account | quote }}
    namespace: {{ include "keelson.namespace" .root | quote }}
{{- end }}
