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

patches:
  # Enforce Patch objects. Needs clusterWide, and the keelson-crds chart.
  enabled: false

# Patches that objects carry in a redhat-cop.redhat.io/patch annotation. Needs patches.enabled.
inject:
  # The resources to admit, as in a webhook's rules. apiVersions defaults to all, and operations to CREATE.
  rules: []
  # RBAC rules for all that `lookup` may ever read in an annotation.
  lookupRules: []
  # Also answer under patch-operator's Service names.
  upstreamNames: false

pipelines:
  # Run Operator objects. Needs clusterWide, and the keelson-crds chart.
  enabled: false
  # The rights of Operators that name no account. ClusterRoles labelled keelson.dev/aggregate-to-pipelines=true add to them.
  rules:
    - apiGroups: [""]
      resources: [configmaps]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [""]
      resources: [services]
      verbs: [get, list, watch, patch]
    - apiGroups: [""]
      resources: [pods]
      verbs: [get, list, watch]
    - apiGroups: [discovery.k8s.io]
      resources: [endpointslices]
      verbs: [get, list, watch]
    - apiGroups: [apps]
      resources: [deployments]
      verbs: [get, list, watch, patch]
    - apiGroups: [dcontroller.io]
      resources: [configdeployments]
      verbs: [get, list, watch]
  # Serve views on port 8443 of the leader, to callers that the cluster authenticates and authorizes.
  viewServer: true
  # Any of expressionDepth, rangeItems, stepsPerRow, rowsPerController, outputBytes and memoryBytes.
  limits: {}

redkey:
  # Run Redis and Valkey clusters. Needs the keelson-crds chart.
  enabled: false
  # For Redkeys that name no image. Empty means redis:8. Changing it restarts nothing.
  defaultImage: ""

crdGuard:
  # Refuse updates and deletions of CRDs that would lose data.
  enabled: false
  # The API groups to protect. Keelson may list every object in them.
  groups: []
  # enforce or warn.
  mode: enforce
  # Ignore lets changes through while Keelson is down. Fail needs a replicaCount of at least 2.
  failurePolicy: Ignore

# Deny, Warn or Off: what happens to a Patch or an Operator whose author may not impersonate its account.
accountPolicy: Deny

webhook:
  port: 9443
  # self, cert-manager, or secret for a certificate that you or OpenShift's service CA provide.
  certs: self
  # With certs: secret. Empty means a Secret named like each webhook Service.
  secretName: ""
  # With certs: secret, the PEM of its authority, unless something else injects it.
  caBundle: ""
  # For the webhook Services and configurations. NAME stands for the certificate's Secret.
  annotations: {}
  # MutatingWebhookConfigurations of your own that call /inject. With certs: self, the caBundle of all their webhooks is kept.
  extraConfigurations: []
  # PEM. Only callers with a certificate that it signed are admitted; the API server must be set up to send one.
  clientCA: ""
  networkPolicy:
    # Admit only these peers, such as an ipBlock of the API servers, to the webhook port.
    enabled: false
    from: []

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
  # The same, for the Deployment that runs patches and pipelines.
  programsName: ""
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
