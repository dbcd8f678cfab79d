# A cluster that speaks only TLS, with a certificate that Keelson issues and renews.
# Clients find the authority in the Secret secure-tls-client. To use your own, set tls.secretName.
apiVersion: redkey.inditex.dev/v1beta1
kind: Redkey
metadata:
  name: secure
spec:
  image: valkey/valkey:9
  primaries: 3
  replicasPerPrimary: 1
  tls: {}
