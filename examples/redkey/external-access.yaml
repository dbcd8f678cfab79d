# A cluster that clients outside Kubernetes reach on node ports, with TLS. Create its Secret first:
#   kubectl create secret generic edge-password --from-literal=password=...
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: edge
spec:
  image: valkey/valkey:9
  primaries: 3
  replicasPerPrimary: 1
  auth:
    secret: edge-password
  tls: {}
  externalAccess:
    type: NodePort
