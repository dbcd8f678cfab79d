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
      failed: >-
        !(has(spec.suspend) && spec.suspend) && (has(status.lastErrors) || status.conditions.exists(c,
        c.type == 'Ready' && c.status != 'True' && !(c.reason in ['NotReady', 'ReconciliationFailed'])))
      current: (has(spec.suspend) && spec.suspend) || status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    - apiVersion: redkey.inditex.dev/v1beta1
      kind: Redkey
      failed: >-
        status.phase in ['Error', 'Degraded'] || ((status.phase == 'Ready' || status.status == 'Maintenance') &&
        spec.primaries > 0 && status.conditions.exists(c, c.type == 'Healthy' && c.status == 'False'))
      current: status.phase == 'Ready' || status.status == 'Maintenance'
    - apiVersion: keelson.dev/v1alpha1
      kind: RedkeyBackup
      failed: status.phase == 'Failed'
      current: status.phase == 'Complete'
    # These replace Flux's own checks of their kinds, so they judge rollouts and Jobs too.
    - apiVersion: apps/v1
      kind: Deployment
      failed: &stuck >-
        has(status.conditions) && (status.conditions.exists(c, c.type == 'MigrationObserved')
        ? status.conditions.exists(c, c.type == 'MigrationObserved' && c.message == string(metadata.generation)) &&
        (status.conditions.exists(c, c.type == 'Migrated' && c.status == 'False') ||
        (status.conditions.exists(c, c.type == 'Migrated' && c.status == 'True') &&
        status.conditions.exists(c, c.type == 'Progressing' && c.reason == 'ProgressDeadlineExceeded')))
        : status.conditions.exists(c, c.type == 'Progressing' && c.reason == 'ProgressDeadlineExceeded'))
      current: >-
        has(status.observedGeneration) &&
        (has(status.replicas) ? status.replicas : 0) == spec.replicas &&
        (has(status.updatedReplicas) ? status.updatedReplicas : 0) == spec.replicas &&
        (has(status.availableReplicas) ? status.availableReplicas : 0) == spec.replicas &&
        ((has(status.conditions) && status.conditions.exists(c, c.type == 'Migrated' && c.status == 'True') &&
        status.conditions.exists(c, c.type == 'MigrationObserved' && c.message == string(metadata.generation))) ||
        !((has(spec.template) && has(spec.template.metadata) && has(spec.template.metadata.annotations) &&
        spec.template.metadata.annotations.exists(k,
        (k == 'keelson.dev/migration-enabled' && spec.template.metadata.annotations[k] == 'true') ||
        (k == 'keelson.dev/migration-wait-for' && spec.template.metadata.annotations[k] != ''))) ||
        (has(metadata.annotations) && has(metadata.labels) &&
        metadata.annotations.exists(k, k == 'openfga.dev/migration-enabled' && metadata.annotations[k] == 'true') &&
        metadata.labels.exists(k, k == 'app.kubernetes.io/part-of' && metadata.labels[k] == 'openfga') &&
        metadata.labels.exists(k, k == 'app.kubernetes.io/component' && metadata.labels[k] == 'authorization-controller'))))
    - apiVersion: apps/v1
      kind: StatefulSet
      failed: *stuck
      current: >-
        has(status.observedGeneration) &&
        (has(status.replicas) ? status.replicas : 0) == spec.replicas &&
        (has(status.availableReplicas) ? status.availableReplicas : 0) == spec.replicas &&
        (spec.updateStrategy.type == 'OnDelete' || int(has(status.updatedReplicas) ? status.updatedReplicas : 0) +
        int(has(spec.updateStrategy.rollingUpdate) && has(spec.updateStrategy.rollingUpdate.partition)
        ? spec.updateStrategy.rollingUpdate.partition : 0) >= spec.replicas) &&
        ((has(status.conditions) && status.conditions.exists(c, c.type == 'Migrated' && c.status == 'True') &&
        status.conditions.exists(c, c.type == 'MigrationObserved' && c.message == string(metadata.generation))) ||
        !(has(spec.template) && has(spec.template.metadata) && has(spec.template.metadata.annotations) &&
        spec.template.metadata.annotations.exists(k,
        (k == 'keelson.dev/migration-enabled' && spec.template.metadata.annotations[k] == 'true') ||
        (k == 'keelson.dev/migration-wait-for' && spec.template.metadata.annotations[k] != ''))))
    - apiVersion: apps/v1
      kind: DaemonSet
      failed: *stuck
      current: >-
        has(status.observedGeneration) &&
        (has(status.numberAvailable) ? status.numberAvailable : 0) >= status.desiredNumberScheduled &&
        (spec.updateStrategy.type == 'OnDelete' ||
        (has(status.updatedNumberScheduled) ? status.updatedNumberScheduled : 0) >= status.desiredNumberScheduled) &&
        ((has(status.conditions) && status.conditions.exists(c, c.type == 'Migrated' && c.status == 'True') &&
        status.conditions.exists(c, c.type == 'MigrationObserved' && c.message == string(metadata.generation))) ||
        !(has(spec.template) && has(spec.template.metadata) && has(spec.template.metadata.annotations) &&
        spec.template.metadata.annotations.exists(k,
        (k == 'keelson.dev/migration-wait-for' && spec.template.metadata.annotations[k] != ''))))
    - apiVersion: batch/v1
      kind: Job
      failed: >-
        has(status.conditions) && !status.conditions.exists(c, c.type == 'Complete' && c.status == 'True') &&
        status.conditions.exists(c, (c.type == 'Failed' && c.status == 'True') || (c.type == 'Migrated' && c.status == 'False'))
      current: has(status.conditions) && status.conditions.exists(c, c.type == 'Complete' && c.status == 'True')
  # Only for a field that Git sets and a Patch or an Operator overrides. Fields that Git leaves out are kept anyway.
  ignore:
    - target: { kind: StorageClass, name: encrypted }
      paths: [/metadata/annotations/backup.example.com~1bucket]
