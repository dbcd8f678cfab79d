# A new Redkey with five shards, filled from a backup of any cluster. `keelson redkey backups` shows a backup's path.
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: orders-copy
spec:
  image: valkey/valkey:9
  primaries: 5
  restoreFrom:
    path: shop/orders/20270101T030000Z-5f0c2a1e
    s3:
      endpoint: https://s3.example.com
      bucket: backups
      secret: s3
