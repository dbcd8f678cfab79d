apiVersion: v1
kind: ServiceAccount
metadata: { namespace: default, name: web-app }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: web-app }
rules:
  - { apiGroups: [example.com], resources: [webapps], verbs: [get, list, watch, patch] }
  - { apiGroups: [example.com], resources: [webapps/status], verbs: [patch] }
  - { apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, create, patch, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: web-app }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: web-app }
subjects:
  - { kind: ServiceAccount, namespace: default, name: web-app }
