clusterWide: true
patches:
  enabled: true
inject:
  rules:
    - apiGroups: [cert-manager.io]
      resources: [clusterissuers]
      operations: [CREATE, UPDATE]
  lookupRules:
    - apiGroups: [""]
      resources: [configmaps]
      resourceNames: [cluster-facts]
      verbs: [get]
    - apiGroups: [""]
      resources: [namespaces]
      resourceNames: [platform]
      verbs: [get]
