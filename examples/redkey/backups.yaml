# A cluster that is backed up every night, and one more backup that is taken now. Create the Secret first:
#   kubectl create secret generic s3 --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: orders
spec:
  image: valkey/valkey:9
  primaries: 3
  replicasPerPrimary: 1
  backups:
    schedule: "0 3 * * *"
    keep: 14
    s3:
      endpoint: https://s3.example.com
      bucket: backups
      secret: s3
---
apiVersion: keelson.dev/v1alpha1
kind: RedkeyBackup
metadata:
  name: orders-first
spec:
  redkey: orders
