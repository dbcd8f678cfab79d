# A cluster with one user that writes and one that only reads. Create the three Secrets first, each like this:
#   kubectl create secret generic catalog-admin --from-literal=password=...
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: catalog
spec:
  image: valkey/valkey:9
  primaries: 3
  replicasPerPrimary: 1
  auth:
    secret: catalog-admin
    overlapSeconds: 600
  users:
    - name: shop
      passwordSecret: catalog-shop
      rules: "~* &* +@all -@dangerous +info"
    - name: reader
      passwordSecret: catalog-reader
      rules: "~* +@read +@connection +cluster"
