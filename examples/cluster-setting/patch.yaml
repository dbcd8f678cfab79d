# Copies the bucket's name, and only that, onto the StorageClass. Deleting the Patch takes it off again.
apiVersion: redhatcop.redhat.io/v1alpha1
kind: Patch
metadata:
  name: backup-bucket
  namespace: storage
spec:
  serviceAccountRef:
    name: backup-bucket
  deletionPolicy: Revert
  patches:
    bucket:
      targetObjectRef:
        apiVersion: storage.k8s.io/v1
        kind: StorageClass
        name: encrypted
      sourceObjectRefs:
        - apiVersion: v1
          kind: Secret
          namespace: storage
          name: backup-target
          fieldPath: .data.bucket
      patchTemplate: |
        metadata:
          annotations:
            backup.example.com/bucket: {{ index . 1 | b64dec | quote }}
