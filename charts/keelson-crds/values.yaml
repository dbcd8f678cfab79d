patches:
  # The CRD of Patch.
  enabled: true
pipelines:
  # The CRD of Operator.
  enabled: true
redkey:
  # The CRDs of Redkey, RedkeyConfig and RedkeyBackup.
  enabled: true

# Leave each CRD, and so all its objects, when it is switched off or the chart is uninstalled. Helm, Argo CD and Flux all obey it.
keep: true
