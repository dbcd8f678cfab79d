# The roles are as `keelson patch rbac -f patch.yaml` prints them.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup-bucket
  namespace: storage
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-patch.storage.backup-bucket
rules:
  - apiGroups:
      - storage.k8s.io
    resources:
      - storageclasses
    resourceNames:
      - encrypted
    verbs:
      - get
      - list
      - watch
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-patch.storage.backup-bucket
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: keelson-patch.storage.backup-bucket
subjects:
  - kind: ServiceAccount
    namespace: storage
    name: backup-bucket
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: keelson-patch.storage.backup-bucket
  namespace: storage
rules:
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - backup-target
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: keelson-patch.storage.backup-bucket
  namespace: storage
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: keelson-patch.storage.backup-bucket
subjects:
  - kind: ServiceAccount
    namespace: storage
    name: backup-bucket
