# One primary and two replicas, for clients that know no cluster. They write to `jobs`, and may read from `jobs-read`.
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: jobs
spec:
  image: valkey/valkey:9
  mode: replication
  primaries: 1
  replicasPerPrimary: 2
  ephemeral: false
  storage: 1Gi
