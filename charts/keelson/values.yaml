migrations:
  enabled: true
  job:
    # Pod retries within one Job. A failed Job is replaced after a minute, without limit.
    backoffLimit: 3
    # 0 is no limit.
    activeDeadlineSeconds: 0
    # How long a Job is kept once its success is recorded.
    ttlSecondsAfterFinished: 300
  # Quote the end of a failed migration's output, with credentials masked, in Events and status.
  logTail: true
  gate:
    # Hold the new pods of workloads labelled keelson.dev/migration-gate until their migration has succeeded.
    enabled: false
    # With false there is no webhook and nothing cluster-scoped; workloads then write the gate in their templates.
    webhook: true

webhook:
  port: 9443

# Empty means the operator's own namespace. Each namespace must exist, and gets a Role.
watchNamespaces: []
# Serve every namespace, under a ClusterRole.
clusterWide: false

image:
  # No image is published: build one with `npm run image` and push it where your cluster can pull it.
  repository: localhost/keelson
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicaCount: 1
leaderElection:
  enabled: true

rbac:
  create: true
serviceAccount:
  create: true
  # Required when create is false.
  name: ""
  annotations: {}

metrics:
  # Off by default, because the endpoint is unauthenticated.
  enabled: false

podDisruptionBudget:
  enabled: false
  # Set at most one. With neither, maxUnavailable is 1.
  maxUnavailable: null
  minAvailable: null

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi

logLevel: info
nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
extraEnv: []
extraArgs: []
