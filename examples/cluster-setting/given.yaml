# Stand-ins for a cluster-wide object that another tool installed, and for a Secret that a secret store keeps current.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: encrypted
provisioner: csi.example.com
---
apiVersion: v1
kind: Namespace
metadata:
  name: storage
---
apiVersion: v1
kind: Secret
metadata:
  name: backup-target
  namespace: storage
stringData:
  bucket: backups-eu-1
  accessKey: not-a-real-key
