apiVersion: v1
kind: Namespace
metadata:
  name: tenants
  labels:
    example.com/team: platform
