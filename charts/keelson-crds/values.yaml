patches:
  enabled: true
pipelines:
  enabled: true
redkey:
  enabled: true

# Leave each CRD, and so all its objects, when it is switched off or the chart is uninstalled.
keep: true
