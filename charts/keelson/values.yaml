migrations:
  # Run the schema migrations of workloads that opt in.
  enabled: true
  job:
    # Pod retries within one Job of the OpenFGA profile. Other migrations run once unless their workload asks for more.
    backoffLimit: 3
    # The time limit of a Job. 0 is none.
    activeDeadlineSeconds: 0
    # How long a Job is kept once its success is recorded.
    ttlSecondsAfterFinished: 300
  # Quote the end of a failed migration's output in Events and status. Credentials are masked only where they are recognised.
  logTail: false
  gate:
    # Hold the new pods of workloads that opt in until their migration has succeeded.
    enabled: true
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
  # For Redkeys that name no image. Empty means the exact version of Redis that this Keelson pins. Changing it restarts nothing.
  defaultImage: ""
  # Learn of evictions from a webhook, which is cluster-scoped. Unset means on, except in the cases that docs/install.md lists.
  evictionWebhook: null

crdGuard:
  # Refuse updates and deletions of CRDs that would lose data.
  enabled: false
  # The API groups to protect. Keelson may list every object in them.
  groups: []
  # enforce or warn.
  mode: enforce
  # Fail refuses changes to the guarded CRDs while Keelson is down, and Ignore lets them through, as warn mode does.
  failurePolicy: Fail

# Deny, Warn or Off: what happens to a Patch or an Operator whose author may not impersonate its account.
accountPolicy: Deny

webhook:
  # The pods' port for webhooks.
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
    # A NetworkPolicy that limits who reaches the webhook port. It has no effect on the host's network.
    enabled: false
    # The peers to admit, such as an ipBlock of the API servers.
    from: []

# For control planes that cannot reach pods: those that serve webhooks use their node's network, one replica to a node.
# The pods of patches and pipelines then add 10 to the webhook, health and metrics ports. It is not `restricted`.
hostNetwork: false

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
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
# As in a pod.
imagePullSecrets: []

# Of each Deployment. One replica leads each module, and all serve webhooks.
replicaCount: 1
leaderElection:
  # Needed for more than one replica.
  enabled: true

rbac:
  # The roles and bindings of the modules that are on.
  create: true
serviceAccount:
  # An account for each Deployment.
  create: true
  # Required when create is false.
  name: ""
  # The same, for the Deployment that runs patches and pipelines.
  programsName: ""
  # For the accounts.
  annotations: {}

health:
  # The pods' port for /healthz and /readyz.
  port: 8081

metrics:
  # Serve /metrics, behind a Service on port 8080. Off by default, because without `secure` anyone can read them.
  enabled: false
  # The pods' port for metrics.
  port: 8080
  # Serve by HTTPS, and only to accounts bound to the ClusterRole FULLNAME.NAMESPACE.metrics-reader.
  secure: false
  # ServiceAccounts to bind to that role, each with `name` and `namespace`.
  readers: []
  serviceMonitor:
    # A ServiceMonitor for the Prometheus Operator.
    enabled: false
    # How often to scrape.
    interval: 30s
    # For your Prometheus to select it by.
    labels: {}
    # With `secure`, in place of trusting ca.crt in the certificate's Secret.
    tlsConfig: {}
  prometheusRule:
    # Keelson's alerts, as a PrometheusRule. They cover every install, so turn them on in one.
    enabled: false
    # For your Prometheus to select it by.
    labels: {}
  dashboard:
    # Keelson's Grafana dashboard, as a ConfigMap.
    enabled: false
    # For Grafana's sidecar to select it by.
    labels:
      grafana_dashboard: "1"

podDisruptionBudget:
  # A budget for each Deployment.
  enabled: false
  # Set at most one. With neither, maxUnavailable is 1.
  maxUnavailable: null
  # The other of the two.
  minAvailable: null

# Of each pod. The heap may grow to three quarters of the memory limit.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi

# debug, info, warn or error.
logLevel: info
# In place of the chart's name, in names and labels.
nameOverride: ""
# In place of RELEASE-keelson, in names.
fullnameOverride: ""
# In place of the release's namespace.
namespaceOverride: ""
# Added to each pod.
podLabels: {}
# Added to each pod.
podAnnotations: {}
# As in a pod.
nodeSelector: {}
# As in a pod.
tolerations: []
# As in a pod.
affinity: {}
# As in a pod.
topologySpreadConstraints: []
# As in a pod.
priorityClassName: ""
# More environment variables, as in a container.
extraEnv: []
# More flags for `keelson run`.
extraArgs: []
