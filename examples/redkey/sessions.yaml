# Three shards on volumes, behind a password. Create its Secret first:
#   kubectl create secret generic sessions-password --from-literal=password=...
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: sessions
spec:
  image: valkey/valkey:9
  primaries: 3
  replicasPerPrimary: 1
  ephemeral: false
  storage: 1Gi
  auth:
    secret: sessions-password
    overlapSeconds: 600
