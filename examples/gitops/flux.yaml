# A Kustomization that waits for Keelson. Put in your own source. Flux itself waits for status.observedGeneration.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: platform }
  path: ./shop
  interval: 10m
  retryInterval: 1m
  timeout: 15m
  prune: true
  wait: true
  healthCheckExprs:
    - apiVersion: redhatcop.redhat.io/v1alpha1
      kind: Patch
      failed: status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason != 'Suspended')
      current: status.conditions.exists(c, c.type == 'Ready' && (c.status == 'True' || c.reason == 'Suspended'))
    - apiVersion: dcontroller.io/v1alpha1
      kind: Operator
      failed: has(status.lastErrors) && !(has(spec.suspend) && spec.suspend)
      current: (has(spec.suspend) && spec.suspend) || status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    - apiVersion: redkey.inditex.dev/v1beta1
      kind: Redkey
      failed: status.phase == 'Error'
      # An unhealthy cluster may be healing a lost pod, so it is waited for.
      current: >-
        status.status == 'Maintenance' || (status.phase == 'Ready' &&
        (spec.primaries == 0 || !status.conditions.exists(c, c.type == 'Healthy' && c.status == 'False')))
    # This replaces Flux's own check of Deployments, so it judges the rollout too.
    - apiVersion: apps/v1
      kind: Deployment
      failed: >-
        has(status.conditions) && status.conditions.exists(c,
        (c.type == 'MigrationFailed' && c.status == 'True') ||
        (c.type == 'Progressing' && c.reason == 'ProgressDeadlineExceeded'))
      current: >-
        has(status.observedGeneration) &&
        (has(status.replicas) ? status.replicas : 0) == spec.replicas &&
        (has(status.updatedReplicas) ? status.updatedReplicas : 0) == spec.replicas &&
        (has(status.availableReplicas) ? status.availableReplicas : 0) == spec.replicas
  # Only for a field that Git sets and a Patch or an Operator overrides. Fields that Git leaves out are kept anyway.
  ignore:
    - target: { kind: StorageClass, name: encrypted }
      paths: [/metadata/annotations/backup.example.com~1bucket]
