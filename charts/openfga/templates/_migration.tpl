{{- define "openfga.migrates" -}}
{{ if and .Values.datastore.applyMigrations (ne .Values.datastore.engine "memory") }}true{{ end }}
{{- end }}

{{/* The host and database that a URI names, with no user, password or tuning parameter. Takes engine and uri. */}}
{{- define "openfga.location" -}}
{{- $places := "(?:hostaddr|host|port|dbname|search_path)" -}}
{{- if eq .engine "mysql" -}}
  {{- /* As its driver reads it: the last slash starts the database, and the last @ before that ends the password. */ -}}
  {{- $server := regexReplaceAll "(?s)/[^/]*$" .uri "" -}}
  {{ regexReplaceAll "(?s)^.*@" $server "" }}/{{ splitList "/" .uri | last | splitList "?" | first }}
{{- else if regexMatch "^[a-z]+://" .uri -}}
  {{- $address := regexReplaceAll "^[a-z]+://" (splitList "?" .uri | first) "" -}}
  {{ regexReplaceAll "(?s)^.*@" $address "" }}
  {{- range regexFindAll (printf "[?&]%s=[^&]*" $places) .uri -1 | sortAlpha }} {{ substr 1 -1 . }}{{ end }}
{{- else -}}
  {{- range regexFindAll `\w+\s*=\s*(?:'(?:\\.|[^'\\])*'|\S*)` .uri -1 | sortAlpha }}
  {{- if regexMatch (printf `^%s\s*=` $places) . }}{{ . }} {{ end }}
  {{- end }}
{{- end -}}
{{- end }}

{{/* Changes when the values name another database, and never with a credential. */}}
{{- define "openfga.datastoreId" -}}
{{- $engine := .Values.datastore.engine -}}
{{- $parts := dict "engine" $engine -}}
{{- range $name, $source := omit (include "openfga.secretSources" . | fromJson) "AUTHN_PRESHARED_KEYS" -}}
  {{- if not $source.value -}}
    {{- $_ := set $parts $name $source -}}
  {{- else if eq $name "DATASTORE_URI" -}}
    {{- $_ := set $parts $name (include "openfga.location" (dict "engine" $engine "uri" $source.value)) -}}
  {{- end -}}
{{- end -}}
{{- range .Values.extraEnvVars -}}
  {{- if eq .name "OPENFGA_DATASTORE_URI" -}}
    {{- $_ := set $parts "DATASTORE_URI" (.valueFrom | default (include "openfga.location" (dict "engine" $engine "uri" (toString .value)))) -}}
  {{- end -}}
{{- end -}}
{{- if not (hasKey $parts "DATASTORE_URI") -}}
  {{- fail (printf "datastore.engine %s needs datastore.uri, datastore.uriSecret, or datastore.existingSecret with secretKeys.uriKey" $engine) -}}
{{- end -}}
{{ toJson $parts | sha256sum | trunc 16 }}
{{- end }}

{{- define "openfga.migrationServiceAccountName" -}}
{{- with .Values.migration.serviceAccount -}}
{{ .name | default (.create | ternary (printf "%s-migration" (include "openfga.fullname" $)) "") }}
{{- end -}}
{{- end }}

{{- define "openfga.migrationAnnotations" -}}
{{- $migrate := .Values.migrate -}}
{{- $annotations := dict -}}
{{- range $key, $value := $migrate.annotations -}}
  {{- if not (hasPrefix "helm.sh/" $key) }}{{ $_ := set $annotations $key $value }}{{ end -}}
{{- end -}}
{{- $trigger := list (include "openfga.datastoreId" .) (include "openfga.text" .Values.migration.trigger) | compact | join "-" -}}
openfga.dev/migration-enabled: "true"
openfga.dev/container-name: openfga
{{- range $key, $value := dict
  "trigger" $trigger
  "service-account" (include "openfga.migrationServiceAccountName" .)
  "timeout" (include "openfga.text" $migrate.timeout)
  "labels" $migrate.labels
  "annotations" $annotations
  "volumes" $migrate.extraVolumes
  "volume-mounts" $migrate.extraVolumeMounts
  "init-containers" $migrate.extraInitContainers
  "sidecars" $migrate.sidecars
  "resources" .Values.datastore.migrations.resources
}}
{{- if $value }}
openfga.dev/migration-{{ $key }}: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }}
{{- end }}
{{- end }}
{{- end }}
