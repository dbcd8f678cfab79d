# An Application whose objects Keelson writes to. Put in your own source.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  source: { repoURL: https://git.example.com/platform.git, path: shop }
  destination: { server: https://kubernetes.default.svc, namespace: shop }
  ignoreDifferences:
    - group: "*"
      kind: "*"
      managedFieldsManagers: [keelson-patch, keelson-pipelines, keelson-certificates]
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions:
      - ServerSideApply=true
      # Without this, a sync for any other cause writes the ignored fields back.
      - RespectIgnoreDifferences=true
