# Three shards in memory, each with a replica. Scaling moves slots and keeps every key.
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: cache
spec:
  image: valkey/valkey:9
  primaries: 3
  replicasPerPrimary: 1
  # At about half of its memory limit, a server evicts old keys. Without this line it would refuse writes instead.
  config: maxmemory-policy allkeys-lru
  resources:
    requests: { cpu: 10m, memory: 256Mi }
    limits: { memory: 256Mi }
