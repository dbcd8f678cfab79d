# The Redkey's name, and so its Service's. Empty means the release's name.
name: ""
# Leave the Redkey, and so its data, when the chart is uninstalled.
keep: false

# Every other value is a field of the Redkey's spec. These differ from the field's own default, or are often set.

# A Redis or Valkey image. Empty means the operator's default.
image: ""
# How many shards share the slots. With mode standalone or replication, anything above 1 counts as 1.
primaries: 3
# How many replicas follow each primary. A standalone server has none, whatever this says.
replicasPerPrimary: 1
# The size of each pod's volume, such as 1Gi. Empty keeps the data in memory only.
storage: ""
auth:
  # A Secret of yours with the key `password`. Empty means no password.
  secret: ""
# Lines of redis.conf.
config: ""
# Of each server's container. maxmemory is derived from its memory limit.
resources: {}
