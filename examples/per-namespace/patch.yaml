# Labels the ServiceAccount "default" of each namespace, present and future, with that namespace's team.
apiVersion: redhatcop.redhat.io/v1alpha1
kind: Patch
metadata:
  name: team-labels
  namespace: tenants
spec:
  serviceAccountRef:
    name: team-labels
  deletionPolicy: Revert
  patches:
    team:
      targetObjectRef:
        apiVersion: v1
        kind: ServiceAccount
        name: default
      sourceObjectRefs:
        - apiVersion: v1
          kind: Namespace
          name: "{{ .metadata.namespace }}"
      patchTemplate: |
        {{- with index (index . 1).metadata.labels "example.com/team" }}
        metadata:
          labels:
            example.com/team: {{ quote . }}
        {{- end }}
