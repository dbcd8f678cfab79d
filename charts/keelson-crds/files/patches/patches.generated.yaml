# Written by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: patches.redhatcop.redhat.io
spec:
  group: redhatcop.redhat.io
  names:
    kind: Patch
    listKind: PatchList
    plural: patches
    singular: patch
  scope: Namespaced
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
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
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
          description: Keeps changes applied to objects that something else owns.
          x-kubernetes-validations:
            - rule: "(has(self.spec) && has(self.spec.serviceAccountRef.name) && self.spec.serviceAccountRef.name != '' ? self.spec.serviceAccountRef.name : 'default') == (has(oldSelf.spec) && has(oldSelf.spec.serviceAccountRef.name) && oldSelf.spec.serviceAccountRef.name != '' ? oldSelf.spec.serviceAccountRef.name : 'default')"
              message: .spec.serviceAccountRef is immutable after creation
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
                serviceAccountRef:
                  type: object
                  properties:
                    name:
                      type: string
                      description: In the Patch's namespace. Absent means default.
                  description: The account as which targets and sources are read and written. It cannot be changed.
                  default:
                    name: default
                patches:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      targetObjectRef:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            description: Such as v1 or apps/v1. Needed.
                          kind:
                            type: string
                            description: Such as ConfigMap. Needed.
                          namespace:
                            type: string
                            description: A name, or * for every namespace. Absent means every namespace too, but then a value from a Secret stays in the Secret's namespace. It does not narrow a cluster-scoped kind.
                          name:
                            type: string
                            description: Absent means every name.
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
                            description: Labels that a target must have.
                          annotationSelector:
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
                            description: Annotations that a target must have, written as a label selector.
                        description: The objects to patch. All that is given must match. Needed.
                      sourceObjectRefs:
                        type: array
                        items:
                          type: object
                          properties:
                            apiVersion:
                              type: string
                              description: Such as v1 or apps/v1. Needed.
                            kind:
                              type: string
                              description: Such as ConfigMap. Needed.
                            namespace:
                              type: string
                              description: A template whose dot is the target. Needed for namespaced kinds.
                            name:
                              type: string
                              description: A template whose dot is the target. Needed.
                            fieldPath:
                              type: string
                              description: A JSONPath without braces. Its first match takes the object's place.
                        description: Objects for the template to read, one each.
                        x-kubernetes-list-type: atomic
                      patchTemplate:
                        type: string
                        description: "A Go template that yields YAML or JSON. Its dot is a list: the target, then the sources. Needed."
                      patchType:
                        type: string
                        enum:
                          - application/json-patch+json
                          - application/merge-patch+json
                          - application/strategic-merge-patch+json
                          - application/apply-patch+yaml
                        description: Absent means a strategic merge.
                  description: Entries by name. Those that share a target run in name order.
                deletionPolicy:
                  type: string
                  enum:
                    - Retain
                    - Revert
                  description: Revert records what each write changes, and undoes it once it is no longer asked for. Absent means Retain.
                suspend:
                  type: boolean
                  description: True stops all writes to targets.
              description: What to patch, and how.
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
                  description: Ready, and either ReconcileSuccess or ReconcileError.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                summary:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      matched:
                        type: integer
                        format: int64
                        description: Targets selected.
                      inSync:
                        type: integer
                        format: int64
                        description: Targets that need no write.
                      failed:
                        type: integer
                        format: int64
                        description: Targets that could not be brought in sync.
                  description: Counts for each entry.
                patchStatuses:
                  type: object
                  additionalProperties:
                    type: object
                    additionalProperties:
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
                  description: For each entry, up to 20 failing targets by NAMESPACE/NAME. The key reconciler stands for the whole entry.
              description: How it stands.
