# Written by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operators.dcontroller.io
spec:
  group: dcontroller.io
  names:
    kind: Operator
    listKind: OperatorList
    plural: operators
    singular: operator
    shortNames:
      - operators
    categories:
      - dcontroller
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          description: Controllers written as pipelines, which keep objects in step with other objects.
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
                controllers:
                  minItems: 1
                  maxItems: 255
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: Unique within the Operator.
                      sources:
                        type: array
                        items:
                          type: object
                          properties:
                            apiGroup:
                              type: string
                              description: Absent means a view of this Operator, and "" the core group.
                            version:
                              type: string
                              description: Absent means the preferred version.
                            kind:
                              type: string
                              description: A native kind may be in any case, or its plural.
                            as:
                              type: string
                              description: Its name in a join and as a stream, in place of its kind.
                            type:
                              type: string
                              description: Watcher (the default), Periodic, OneShot, or Lister, which runs as a Watcher.
                            namespace:
                              type: string
                              description: Absent means all.
                            labelSelector:
                              type: object
                              properties:
                                matchLabels:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: Keys and the values that they must have.
                                matchExpressions:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                        description: In, NotIn, Exists or DoesNotExist.
                                      values:
                                        type: array
                                        items:
                                          type: string
                                        description: For In and NotIn.
                                    required:
                                      - key
                                      - operator
                                  description: Requirements that must all hold.
                              description: Labels that its objects must have.
                              x-kubernetes-map-type: atomic
                            predicate:
                              description: Which updates count, such as GenerationChanged. Creations and deletions always do.
                              x-kubernetes-preserve-unknown-fields: true
                            parameters:
                              description: "For Periodic, period: a duration, by default 5m."
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                            - kind
                        description: What it reads; at least one.
                      pipeline:
                        description: Its stages.
                        x-kubernetes-preserve-unknown-fields: true
                      target:
                        type: object
                        properties:
                          apiGroup:
                            type: string
                            description: Absent means a view of this Operator, and "" the core group.
                          version:
                            type: string
                            description: Absent means the preferred version.
                          kind:
                            type: string
                            description: A native kind may be in any case, or its plural.
                          type:
                            type: string
                            description: Updater (the default) creates objects. Patcher adds to others'.
                          retractDelay:
                            type: string
                            description: How long an object outlives its last row. Absent means 2s for a native Patcher, else 0.
                          createWhen:
                            description: An expression over the row. An Updater creates the object only once it holds.
                            x-kubernetes-preserve-unknown-fields: true
                          takeOver:
                            type: boolean
                            description: True lets an Updater write to an object that it did not create. That is given back, and never deleted.
                          recreate:
                            type: boolean
                            description: True lets an Updater delete and create its object to change an immutable field.
                          retain:
                            type: boolean
                            description: True keeps an Updater's objects when they lose their rows. Absent means true for PersistentVolumeClaims, PersistentVolumes, Namespaces, CRDs and Redkeys.
                        required:
                          - kind
                        description: What it writes, in the classic and legacy dialects.
                      targets:
                        type: array
                        items:
                          type: object
                          properties:
                            apiGroup:
                              type: string
                              description: Absent means a view of this Operator, and "" the core group.
                            version:
                              type: string
                              description: Absent means the preferred version.
                            kind:
                              type: string
                              description: A native kind may be in any case, or its plural.
                            type:
                              type: string
                              description: Updater (the default) creates objects. Patcher adds to others'.
                            retractDelay:
                              type: string
                              description: How long an object outlives its last row. Absent means 2s for a native Patcher, else 0.
                            createWhen:
                              description: An expression over the row. An Updater creates the object only once it holds.
                              x-kubernetes-preserve-unknown-fields: true
                            takeOver:
                              type: boolean
                              description: True lets an Updater write to an object that it did not create. That is given back, and never deleted.
                            recreate:
                              type: boolean
                              description: True lets an Updater delete and create its object to change an immutable field.
                            retain:
                              type: boolean
                              description: True keeps an Updater's objects when they lose their rows. Absent means true for PersistentVolumeClaims, PersistentVolumes, Namespaces, CRDs and Redkeys.
                          required:
                            - kind
                        description: What it writes, in the successor dialect. Each has the fields of target.
                      type:
                        type: string
                        enum:
                          - Incremental
                          - StateOfTheWorld
                        description: Has no effect.
                      options:
                        type: object
                        properties:
                          disableIncrementalizer:
                            type: boolean
                            description: Has no effect.
                          disableReconciler:
                            type: boolean
                            description: Has no effect.
                          disableDistincter:
                            type: boolean
                            description: Has no effect.
                        description: Have no effect.
                      sql:
                        description: Refused; write a pipeline.
                        x-kubernetes-preserve-unknown-fields: true
                      circuit:
                        description: Refused; write a pipeline.
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                      - sources
                  description: Each sends its sources through a pipeline into its targets.
                serviceAccountRef:
                  type: object
                  properties:
                    namespace:
                      type: string
                      description: Its namespace.
                    name:
                      type: string
                      description: Its name.
                  required:
                    - namespace
                    - name
                  description: The account as which it reads and writes. Absent means the install's default account.
                suspend:
                  type: boolean
                  description: True stops all its controllers.
                deletionPolicy:
                  type: string
                  enum:
                    - Orphan
                    - Delete
                  description: Delete retracts what loses its row through an edit, or when the Operator is deleted. Absent means Orphan, which keeps it.
              required:
                - controllers
              description: What it does.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation that this status is about.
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
                  description: Ready.
                lastErrors:
                  type: array
                  items:
                    type: string
                  description: Up to ten of the errors that still hold.
                controllers:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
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
                        description: Ready.
                      lastErrors:
                        type: array
                        items:
                          type: string
                        description: Up to ten of the errors that still hold.
                    required:
                      - name
                  description: How each controller stands.
                orphaned:
                  type: integer
                  description: Objects that have lost their rows and were kept. keelson pipeline prune removes them.
                written:
                  type: array
                  items:
                    type: object
                    properties:
                      controller:
                        type: string
                      apiGroup:
                        type: string
                      kind:
                        type: string
                      namespaces:
                        type: array
                        items:
                          type: string
                      orphaned:
                        type: integer
                      kept:
                        type: boolean
                      retain:
                        type: boolean
                    required:
                      - controller
                      - apiGroup
                      - kind
                  description: The native kinds that each controller may have written, with the number of its orphans and its target's retain; kept, if it was removed under Orphan; and their namespaces, if its account cannot watch all.
              description: How it stands.
