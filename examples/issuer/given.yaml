# What differs from cluster to cluster. Whatever creates the cluster would write these.
apiVersion: v1
kind: Namespace
metadata:
  name: platform
  annotations:
    example.com/contact: platform@example.com
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-facts
  namespace: platform
data:
  domain: eu-1.example.com
  region: eu-west-1
