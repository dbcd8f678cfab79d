# Written by `npm run generate`.
lease:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - NAME
    verbs:
      - get
      - update
certificate:
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - NAME
    verbs:
      - get
      - update
mutatingConfiguration:
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - mutatingwebhookconfigurations
    resourceNames:
      - NAME
    verbs:
      - get
      - patch
validatingConfiguration:
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - validatingwebhookconfigurations
    resourceNames:
      - NAME
    verbs:
      - get
      - patch
secureMetrics:
  - apiGroups:
      - authentication.k8s.io
    resources:
      - tokenreviews
    verbs:
      - create
  - apiGroups:
      - authorization.k8s.io
    resources:
      - subjectaccessreviews
    verbs:
      - create
crdGuard:
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
gate:
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - list
      - watch
      - patch
      - delete
  - apiGroups:
      - apps
    resources:
      - statefulsets
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resources:
      - replicasets
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resources:
      - controllerrevisions
    verbs:
      - list
      - watch
  - apiGroups:
      - apps
    resources:
      - replicasets/status
    verbs:
      - patch
  - apiGroups:
      - batch
    resources:
      - cronjobs/status
    verbs:
      - patch
  - apiGroups:
      - batch
    resources:
      - jobs/status
    verbs:
      - patch
passList:
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - mutatingwebhookconfigurations
    resourceNames:
      - NAME
    verbs:
      - list
      - watch
      - patch
migrations:
  - apiGroups:
      - apps
    resources:
      - deployments
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resources:
      - deployments/status
    verbs:
      - patch
  - apiGroups:
      - batch
    resources:
      - jobs
    verbs:
      - get
      - list
      - watch
      - create
      - delete
      - patch
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
      - create
      - update
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - list
  - apiGroups:
      - ""
    resources:
      - resourcequotas
    verbs:
      - list
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - delete
  - apiGroups:
      - apps
    resources:
      - statefulsets
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - apps
    resources:
      - statefulsets/status
    verbs:
      - patch
  - apiGroups:
      - apps
    resources:
      - daemonsets
    verbs:
      - list
      - watch
  - apiGroups:
      - apps
    resources:
      - daemonsets/status
    verbs:
      - patch
  - apiGroups:
      - batch
    resources:
      - cronjobs
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
patches:
  - apiGroups:
      - redhatcop.redhat.io
    resources:
      - patches
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - redhatcop.redhat.io
    resources:
      - patches/status
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
    verbs:
      - get
      - list
      - watch
      - impersonate
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
pipelines:
  - apiGroups:
      - dcontroller.io
    resources:
      - operators
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - dcontroller.io
    resources:
      - operators/status
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
    verbs:
      - list
      - watch
      - impersonate
  - apiGroups:
      - authentication.k8s.io
    resources:
      - tokenreviews
    verbs:
      - create
  - apiGroups:
      - authorization.k8s.io
    resources:
      - subjectaccessreviews
    verbs:
      - create
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
redkey:
  - apiGroups:
      - redkey.inditex.dev
    resources:
      - redkeys
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - redkey.inditex.dev
    resources:
      - redkeys/status
    verbs:
      - patch
  - apiGroups:
      - redkey.inditex.dev
    resources:
      - redkeyconfigs
    verbs:
      - get
      - list
      - watch
      - create
      - delete
  - apiGroups:
      - redkey.inditex.dev
    resources:
      - redkeyconfigs/status
    verbs:
      - patch
  - apiGroups:
      - apps
    resources:
      - statefulsets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - apps
    resources:
      - deployments
    verbs:
      - get
      - list
      - watch
      - delete
  - apiGroups:
      - policy
    resources:
      - poddisruptionbudgets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - networking.k8s.io
    resources:
      - networkpolicies
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - services
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - list
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
      - list
      - watch
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - pods/status
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - persistentvolumeclaims
    verbs:
      - get
      - list
      - watch
      - patch
      - delete
  - apiGroups:
      - keelson.dev
    resources:
      - redkeybackups
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - keelson.dev
    resources:
      - redkeybackups/status
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
redkeyNodes:
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - list
      - watch
revertRecords:
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - get
      - list
      - create
      - patch
      - delete
injectLookups:
  - apiGroups:
      - authorization.k8s.io
    resources:
      - subjectaccessreviews
    verbs:
      - create
