# Written by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: redkeys.redkey.inditex.dev
spec:
  group: redkey.inditex.dev
  names:
    kind: Redkey
    listKind: RedkeyList
    plural: redkeys
    singular: redkey
    shortNames:
      - rk
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.primaries
          statusReplicasPath: .status.replicas
      additionalPrinterColumns:
        - name: Mode
          type: string
          jsonPath: .spec.mode
        - name: Primaries
          type: integer
          jsonPath: .spec.primaries
        - name: Replicas
          type: integer
          jsonPath: .spec.replicasPerPrimary
        - name: Ephemeral
          type: boolean
          jsonPath: .spec.ephemeral
        - name: PurgeKeys
          type: boolean
          jsonPath: .spec.purgeKeysOnRebalance
        - name: Storage
          type: string
          jsonPath: .spec.storage
          priority: 1
        - name: DeletePVC
          type: boolean
          jsonPath: .spec.deletePVC
          priority: 1
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Status
          type: string
          jsonPath: .status.status
          priority: 1
        - name: Substatus
          type: string
          jsonPath: .status.substatus.status
          priority: 1
        - name: Partition
          type: integer
          jsonPath: .status.substatus.upgradingPartition
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: A Redis or Valkey cluster, a primary with replicas, or a single server.
          x-kubernetes-validations:
            - rule: "(has(oldSelf.spec) && has(self.spec) && !self.spec.ephemeral && oldSelf.spec.primaries == 0 && self.spec.primaries > 0 && has(oldSelf.status) && has(oldSelf.status.lastAppliedPrimaries) && oldSelf.status.lastAppliedPrimaries > 0) ? self.spec.primaries == oldSelf.status.lastAppliedPrimaries : true"
              message: a persistent cluster must return from 0 to status.lastAppliedPrimaries; scale it further afterwards
              fieldPath: .spec.primaries
            - rule: "(has(oldSelf.spec) && has(self.spec) && !self.spec.ephemeral && oldSelf.spec.primaries == 0 && self.spec.primaries > 0 && has(oldSelf.status) && has(oldSelf.status.lastAppliedPrimaries) && oldSelf.status.lastAppliedPrimaries > 0) ? self.spec.replicasPerPrimary == (has(oldSelf.status.lastAppliedReplicasPerPrimary) ? oldSelf.status.lastAppliedReplicasPerPrimary : 0) : true"
              message: a persistent cluster must return from 0 with status.lastAppliedReplicasPerPrimary; change it afterwards
              fieldPath: .spec.replicasPerPrimary
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                primaries:
                  type: integer
                  minimum: 0
                  format: int32
                  description: How many shards share the slots. 0 removes the servers.
                replicasPerPrimary:
                  minimum: 0
                  default: 0
                  type: integer
                  format: int32
                  description: How many replicas follow each primary.
                mode:
                  default: cluster
                  x-kubernetes-validations:
                    - rule: oldSelf == self || (oldSelf == 'standalone' && self == 'replication')
                      message: cannot change once the Redkey exists, except from standalone to replication
                  type: string
                  enum:
                    - cluster
                    - standalone
                    - replication
                  description: A sharded cluster, one plain server, or one primary with replicas. Only standalone can change, to replication.
                image:
                  type: string
                  description: A Redis or Valkey image. Absent means the operator's default.
                version:
                  type: string
                  description: Any text. A change restarts the pods.
                resources:
                  type: object
                  properties:
                    limits:
                      type: object
                      additionalProperties:
                        anyOf:
                          - type: integer
                          - type: string
                        x-kubernetes-int-or-string: true
                        pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$
                      description: The most that it may use.
                    requests:
                      type: object
                      additionalProperties:
                        anyOf:
                          - type: integer
                          - type: string
                        x-kubernetes-int-or-string: true
                        pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$
                      description: What is reserved for it.
                    claims:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          request:
                            type: string
                        required:
                          - name
                      description: Which of the pod's resource claims it uses.
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                  description: Of the server's container. maxmemory is derived from its memory limit.
                auth:
                  type: object
                  properties:
                    secret:
                      type: string
                      description: A Secret in this namespace with the key password. Absent means no password.
                    overlapSeconds:
                      type: integer
                      minimum: 0
                      format: int32
                      description: How long the old password still works after a change. Absent means 0.
                  description: The password that clients and replicas must give.
                users:
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 128
                        description: What the client signs in as.
                        pattern: ^[A-Za-z0-9_.@:-]+$
                        x-kubernetes-validations:
                          - rule: self != 'default'
                            message: must not be default, which Keelson and the replicas use; set auth.secret instead
                      passwordSecret:
                        type: string
                        description: A Secret in this namespace with the key password.
                      rules:
                        type: string
                        maxLength: 4096
                        description: What the user may do, as for ACL SETUSER, such as ~* +@read +@connection +cluster.
                        x-kubernetes-validations:
                          - rule: "!self.matches('(^|[[:space:]])[<>#!]')"
                            message: must hold no password; passwordSecret gives it
                      overlapSeconds:
                        type: integer
                        minimum: 0
                        format: int32
                        description: How long the old password still works after a change. Absent means auth.overlapSeconds.
                    required:
                      - name
                      - passwordSecret
                      - rules
                  description: ACL users. A change restarts nothing.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                tls:
                  type: object
                  properties:
                    secretName:
                      type: string
                      description: A Secret in this namespace with tls.crt, tls.key and ca.crt. Absent means that Keelson issues a certificate.
                    clientCertificates:
                      type: boolean
                      description: True admits only clients with a certificate from an authority in ca.crt.
                  description: Encrypts all traffic, on the same port. Turning it on or off replaces the pods, and keeps the keys.
                externalAccess:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                        - NodePort
                        - LoadBalancer
                      description: Of those Services. Absent means NodePort.
                    host:
                      type: string
                      maxLength: 253
                      description: "For NodePort: a name or IPv4 address that leads to any node. Absent means the address of each pod's node."
                      pattern: ^[A-Za-z0-9.-]+$
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                      description: For those Services, such as a load balancer's settings.
                    loadBalancerSourceRanges:
                      type: array
                      items:
                        type: string
                      description: "For LoadBalancer: the clients' addresses, as CIDRs."
                  description: Services for clients outside the Kubernetes cluster. It needs auth.secret or users.
                backups:
                  type: object
                  properties:
                    s3:
                      type: object
                      properties:
                        bucket:
                          type: string
                          minLength: 1
                          description: The bucket, which must exist.
                        secret:
                          type: string
                          minLength: 1
                          description: A Secret in this namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and optionally AWS_SESSION_TOKEN and ca.crt.
                        endpoint:
                          type: string
                          description: The URL of an S3-compatible server. Absent means Amazon S3.
                          pattern: ^https?://[^@?#\s]+$
                        region:
                          type: string
                          description: Absent means us-east-1.
                        prefix:
                          type: string
                          description: The folder in the bucket under which new backups go.
                      required:
                        - bucket
                        - secret
                      description: The storage.
                    schedule:
                      type: string
                      description: In cron's five fields and in UTC, such as 0 3 * * *. Absent means only on request.
                    keep:
                      type: integer
                      minimum: 1
                      format: int32
                      description: How many complete scheduled backups stay. Absent means 7.
                  required:
                    - s3
                  description: Where backups go, and when they are taken. A change restarts nothing.
                restoreFrom:
                  type: object
                  properties:
                    backup:
                      type: string
                      description: A RedkeyBackup in this namespace.
                    s3:
                      type: object
                      properties:
                        bucket:
                          type: string
                          minLength: 1
                          description: The bucket, which must exist.
                        secret:
                          type: string
                          minLength: 1
                          description: A Secret in this namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and optionally AWS_SESSION_TOKEN and ca.crt.
                        endpoint:
                          type: string
                          description: The URL of an S3-compatible server. Absent means Amazon S3.
                          pattern: ^https?://[^@?#\s]+$
                        region:
                          type: string
                          description: Absent means us-east-1.
                        prefix:
                          type: string
                          description: The folder in the bucket under which new backups go.
                      required:
                        - bucket
                        - secret
                      description: The storage.
                    path:
                      type: string
                      description: The backup's folder in the bucket, as in its status.path.
                  description: A backup that fills a new Redkey before clients can reach it. Give either backup, or s3 and path.
                  x-kubernetes-validations:
                    - rule: "has(self.backup) ? !has(self.s3) && !has(self.path) : has(self.s3) && has(self.path)"
                      message: give either backup, or s3 and path
                ephemeral:
                  default: true
                  x-kubernetes-validations:
                    - rule: oldSelf == self
                      message: cannot change once the Redkey exists
                  type: boolean
                  description: True keeps data in memory only; false needs storage. Cannot change.
                storage:
                  x-kubernetes-validations:
                    - rule: oldSelf == self || (isQuantity(self) && (!isQuantity(oldSelf) || !quantity(self).isLessThan(quantity(oldSelf))))
                      message: may grow but not shrink; give a quantity no smaller than the present one
                  type: string
                  description: The size of each pod's volume, such as 1Gi. It may grow but not shrink.
                storageClassName:
                  default: ""
                  x-kubernetes-validations:
                    - rule: oldSelf == self
                      message: cannot change once the Redkey exists
                  type: string
                  description: Of the volumes. Empty means the default class. Cannot change.
                deletePVC:
                  default: false
                  type: boolean
                  description: True deletes a volume when its pod is scaled away or the Redkey is deleted.
                purgeKeysOnRebalance:
                  default: true
                  type: boolean
                  description: "Has no effect: scaling and upgrades keep the keys."
                upgradeStrategy:
                  type: string
                  enum:
                    - Auto
                    - RollingNPlusOne
                    - Failover
                    - Recreate
                  description: How pods are replaced. Absent or Auto means RollingNPlusOne. Recreate replaces all at once, which loses the keys in memory.
                skipIfSuperseded:
                  default: true
                  type: boolean
                  description: True skips a queued change of size when a later one follows it.
                paused:
                  type: boolean
                  description: True stops all changes and repairs, and holds drains. Edits queue until it is lifted.
                labels:
                  type: object
                  additionalProperties:
                    type: string
                  description: For every object, pod and revision. A change restarts nothing.
                annotations:
                  type: object
                  additionalProperties:
                    type: string
                  description: For every object, pod and revision. A change restarts nothing.
                pdb:
                  type: object
                  properties:
                    enabled:
                      type: boolean
                      description: False removes it, so that a drain loses keys. True with neither size also evicts only one pod at a time.
                    pdbSizeAvailable:
                      anyOf:
                        - type: integer
                        - type: string
                      x-kubernetes-int-or-string: true
                      description: If enabled, how many pods an eviction must leave ready, unless 0.
                    pdbSizeUnavailable:
                      anyOf:
                        - type: integer
                        - type: string
                      x-kubernetes-int-or-string: true
                      description: If enabled, how many may be unready, unless 0 or pdbSizeAvailable applies.
                  description: The PodDisruptionBudget, which refuses an eviction until the pod's keys are in another pod.
                networkPolicy:
                  type: object
                  properties:
                    enabled:
                      type: boolean
                      description: Absent means true if from is given, or if a new Redkey has no password.
                    from:
                      type: array
                      items:
                        type: object
                        properties:
                          namespaceSelector:
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                description: Labels that must all be there.
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    operator:
                                      type: string
                                    values:
                                      type: array
                                      items:
                                        type: string
                                  required:
                                    - key
                                    - operator
                                description: Requirements that must all hold.
                            description: Their namespaces. Absent means this one.
                          podSelector:
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                description: Labels that must all be there.
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    operator:
                                      type: string
                                    values:
                                      type: array
                                      items:
                                        type: string
                                  required:
                                    - key
                                    - operator
                                description: Requirements that must all hold.
                            description: Their pods. Absent means all.
                          ipBlock:
                            type: object
                            properties:
                              cidr:
                                type: string
                              except:
                                type: array
                                items:
                                  type: string
                            required:
                              - cidr
                            description: Their addresses.
                      description: More clients, as the peers of a NetworkPolicy.
                  description: A NetworkPolicy that admits clients from this namespace and from Keelson, and the cluster bus from its own pods.
                override:
                  type: object
                  properties:
                    statefulSet:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Part of a StatefulSet.
                    service:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Part of a Service.
                  description: Strategic merge patches for the objects that the operator makes. What it depends on is restored afterwards.
                accessModes:
                  default:
                    - ReadWriteOnce
                  x-kubernetes-validations:
                    - rule: oldSelf == self
                      message: cannot change once the Redkey exists
                  type: array
                  items:
                    type: string
                    enum:
                      - ReadWriteOnce
                      - ReadOnlyMany
                      - ReadWriteMany
                  description: Of the volumes. Cannot change.
                config:
                  type: string
                  description: Lines of redis.conf, which win over the built-in ones. Pods restart only for what a server cannot change live.
                backup:
                  type: boolean
                  description: Has no effect. See backups.
                robin:
                  type: object
                  properties:
                    config:
                      type: object
                      properties:
                        reconciler:
                          type: object
                          properties:
                            intervalSeconds:
                              type: integer
                              description: When all is well. Absent means 30.
                            intervalOnErrorSeconds:
                              type: integer
                              description: After a failure. Absent means 10.
                            intervalOnWaitSeconds:
                              type: integer
                              description: While a step is under way. Absent means 10.
                          description: The longest pauses between looks at the cluster. An event ends a pause early.
                        cluster:
                          type: object
                          properties:
                            connectionMaxRetries:
                              type: integer
                              description: Attempts to reach a node before an operation shows Error. Absent means 10.
                            connectionBackOffSeconds:
                              type: integer
                              description: The longest pause between those attempts. Absent means 10.
                            clusterCommandTimeoutSeconds:
                              type: integer
                              description: The deadline of one command. Absent means 24.
                            clusterMeetWaitSeconds:
                              type: integer
                              description: The longest wait for nodes to learn of each other. Absent means 5.
                            rebalanceTimeoutSeconds:
                              type: integer
                              description: How long an operation may go without progress. Absent means 600.
                          description: How long the servers are given.
                        metrics:
                          type: object
                          properties:
                            collectionIntervalSeconds:
                              type: integer
                              description: The time between readings. Absent means 60.
                            redisInfoKeys:
                              type: array
                              items:
                                type: string
                              description: Fields of INFO. Absent means a usual set, and empty none.
                            metricsLabels:
                              type: object
                              additionalProperties:
                                type: string
                              description: Added to every series.
                          description: What the operator publishes about the servers.
                        profiling:
                          type: object
                          properties:
                            enabled:
                              type: boolean
                              description: Has no effect.
                          description: Has no effect.
                      description: How the operator paces and measures this cluster. A change restarts nothing.
                    image:
                      type: string
                      description: Has no effect.
                    resources:
                      type: object
                      properties:
                        limits:
                          type: object
                          additionalProperties:
                            anyOf:
                              - type: integer
                              - type: string
                            x-kubernetes-int-or-string: true
                            pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$
                          description: The most that it may use.
                        requests:
                          type: object
                          additionalProperties:
                            anyOf:
                              - type: integer
                              - type: string
                            x-kubernetes-int-or-string: true
                            pattern: ^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$
                          description: What is reserved for it.
                        claims:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              request:
                                type: string
                            required:
                              - name
                          description: Which of the pod's resource claims it uses.
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys:
                            - name
                      description: Has no effect.
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Has no effect.
                  description: The operator runs no agent beside the cluster, so only config has an effect.
              required:
                - primaries
              description: What it should be.
              x-kubernetes-validations:
                - rule: has(self.storage) != self.ephemeral
                  message: "either set storage together with ephemeral: false, or leave both out"
                  fieldPath: .storage
                - rule: self.primaries < 2 || self.mode == 'cluster'
                  message: must be 0 or 1 in standalone mode and in replication mode
                  fieldPath: .primaries
                - rule: self.replicasPerPrimary < 1 || self.mode != 'standalone'
                  message: must be 0 in standalone mode
                  fieldPath: .replicasPerPrimary
                - rule: "!has(self.upgradeStrategy) || self.upgradeStrategy != 'Failover' || self.replicasPerPrimary > 0"
                  message: Failover needs replicasPerPrimary of at least 1
                  fieldPath: .upgradeStrategy
                - rule: "!has(self.externalAccess) || (has(self.auth) && has(self.auth.secret) && self.auth.secret != '') || (has(self.users) && size(self.users) > 0)"
                  message: needs auth.secret or users, or anyone who reaches the servers could read and delete the keys
                  fieldPath: .externalAccess
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: Ready, Degraded, Configuring or Error.
                status:
                  type: string
                  description: The operation under way, such as ScalingUp, or Ready, Maintenance or Error.
                substatus:
                  type: object
                  properties:
                    status:
                      type: string
                      description: Its step, or empty when idle.
                    upgradingPartition:
                      type: integer
                      description: The shard that an upgrade has reached.
                  required:
                    - status
                    - upgradingPartition
                  description: Where the operation stands.
                replicas:
                  type: integer
                  format: int32
                  description: How many primaries own slots; if it is no cluster, 1 while its server answers.
                lastLoss:
                  type: object
                  properties:
                    time:
                      type: string
                      description: When it was found.
                      format: date-time
                    message:
                      type: string
                      description: What was lost.
                  required:
                    - time
                    - message
                  description: The last time that keys were lost with their only copy.
                lastScheduleTime:
                  type: string
                  description: When the schedule last created a backup.
                  format: date-time
                restore:
                  type: object
                  properties:
                    phase:
                      type: string
                      description: Copying, Verifying or Complete.
                    from:
                      type: string
                      description: The backup's name, or its bucket and path.
                    location:
                      type: string
                      description: Its bucket and path.
                    keys:
                      type: integer
                      format: int64
                      description: How many keys have been restored. Those that have expired are left out.
                    totalKeys:
                      type: integer
                      format: int64
                      description: How many keys the backup has.
                  required:
                    - phase
                    - from
                  description: The restore that restoreFrom asks for. It happens once.
                closedByDefault:
                  type: boolean
                  description: True if it gets a NetworkPolicy whenever it has no password.
                lastAppliedPrimaries:
                  type: integer
                  minimum: 0
                  maximum: 100000
                  format: int32
                  description: The primaries to which a persistent cluster must return from 0.
                lastAppliedReplicasPerPrimary:
                  type: integer
                  minimum: 0
                  maximum: 100000
                  format: int32
                  description: The replicas to which a persistent cluster must return from 0.
                nodes:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      role:
                        type: string
                        description: primary or replica.
                      ip:
                        type: string
                        description: The pod's address.
                      replicationStatus:
                        type: string
                        description: How a replica's link to its primary stands.
                      id:
                        type: string
                        description: Its node ID in the cluster.
                      slots:
                        type: string
                        description: The slots that it owns, such as 0-5460,6000.
                      primary:
                        type: string
                        description: The pod that a replica follows.
                      version:
                        type: string
                        description: Its engine and version, such as Valkey 9.1.0.
                      address:
                        type: string
                        description: "With externalAccess: where outside clients reach it, as host:port."
                      dataBytes:
                        type: integer
                        format: int64
                        description: The memory that its keys take, to within a tenth or 1 MiB.
                  description: The servers, by the name of their pod.
                slotsMoved:
                  type: integer
                  description: How many slots the operation has moved.
                slotsToMove:
                  type: integer
                  description: How many slots the operation has to move.
                tls:
                  type: object
                  properties:
                    notBefore:
                      type: string
                      description: When it became valid.
                      format: date-time
                    notAfter:
                      type: string
                      description: When it expires.
                      format: date-time
                    clientSecret:
                      type: string
                      description: "If Keelson issues it: the Secret for clients, with ca.crt."
                  required:
                    - notBefore
                    - notAfter
                  description: The certificate that the servers are given.
                lastBackup:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Its RedkeyBackup.
                    time:
                      type: string
                      description: When it began.
                      format: date-time
                  required:
                    - name
                    - time
                  description: The newest backup that is complete and verified.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Progress and health.
                lastUpdatedAt:
                  type: string
                  description: When this status last changed.
                  format: date-time
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation that this status is about.
              required:
                - phase
                - nodes
              description: How it stands.
