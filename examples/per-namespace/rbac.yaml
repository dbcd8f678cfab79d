# The roles are as `keelson patch rbac -f patch.yaml` prints them.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: team-labels
  namespace: tenants
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-patch.tenants.team-labels
rules:
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
    resourceNames:
      - default
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - ""
    resources:
      - namespaces
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-patch.tenants.team-labels
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: keelson-patch.tenants.team-labels
subjects:
  - kind: ServiceAccount
    namespace: tenants
    name: team-labels
