{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "openfga.metadata" (dict "root" . "name" (include "openfga.serviceAccountName" .) "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
{{- if and (include "openfga.migrates" .) .Values.migration.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "openfga.metadata" (dict "root" . "name" (include "openfga.migrationServiceAccountName" .) "annotations" .Values.migration.serviceAccount.annotations) }}
{{- end }}
