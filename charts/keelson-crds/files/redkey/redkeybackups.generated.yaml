# Written by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: redkeybackups.keelson.dev
spec:
  group: keelson.dev
  names:
    kind: RedkeyBackup
    listKind: RedkeyBackupList
    plural: redkeybackups
    singular: redkeybackup
    shortNames:
      - rkb
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Redkey
          type: string
          jsonPath: .spec.redkey
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Keys
          type: integer
          jsonPath: .status.keys
        - name: Path
          type: string
          jsonPath: .status.path
          priority: 1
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
          description: One backup of a Redkey, in S3-compatible storage. Deleting this object leaves the backup in its bucket.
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
                redkey:
                  type: string
                  minLength: 1
                  description: The Redkey in this namespace to back up.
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
                  description: The storage. Absent means that of the Redkey's spec.backups.
              required:
                - redkey
              description: What to back up, and where to. Cannot change.
              x-kubernetes-validations:
                - rule: oldSelf == self
                  message: cannot change; create another
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: Pending, Copying, Verifying, Complete, Failed or Deleting.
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
                  description: The storage that it is in.
                path:
                  type: string
                  description: Its folder in the bucket.
                keys:
                  type: integer
                  format: int64
                  description: How many keys it has so far.
                totalKeys:
                  type: integer
                  format: int64
                  description: "While it is copied: about how many keys it will have."
                bytes:
                  type: integer
                  format: int64
                  description: Its size so far.
                shards:
                  type: integer
                  format: int32
                  description: How many shards it was taken from.
                engine:
                  type: string
                  description: The engine and version that wrote it.
                startedAt:
                  type: string
                  description: When its keys were read.
                  format: date-time
                completedAt:
                  type: string
                  description: When it had been verified.
                  format: date-time
                precedesLoss:
                  type: boolean
                  description: True if it was the last before the Redkey lost keys. Retention never removes it.
                failures:
                  type: integer
                  format: int32
                  description: How many attempts have failed.
                retryAt:
                  type: string
                  description: When the next attempt is due.
                  format: date-time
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
                  description: Ready is true once it is complete and verified.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              required:
                - phase
              description: How it stands.
