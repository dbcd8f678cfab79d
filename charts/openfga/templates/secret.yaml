{{- $data := dict }}
{{- $name := "" }}
{{- range include "openfga.secretSources" . | fromJson }}
{{- if .value }}
{{- $name = .name }}
{{- $_ := set $data .key (b64enc .value) }}
{{- end }}
{{- end }}
{{- if $data }}
apiVersion: v1
kind: Secret
{{ include "openfga.metadata" (dict "root" . "name" $name) }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
