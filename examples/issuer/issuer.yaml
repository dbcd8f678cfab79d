# One manifest for every cluster: the domain, the region and the contact are filled in where it is applied.
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: public
  annotations:
    redhat-cop.redhat.io/patch: |
      {{- $facts := (lookup "v1" "ConfigMap" "platform" "cluster-facts").data }}
      {{- $owner := (lookup "v1" "Namespace" "" "platform").metadata.annotations }}
      spec:
        acme:
          email: {{ index $owner "example.com/contact" | required "namespace platform names no contact" | quote }}
          solvers:
            - selector:
                dnsZones: [{{ $facts.domain | quote }}]
              dns01:
                route53:
                  region: {{ $facts.region | quote }}
spec:
  acme:
    server: https://acme.example.com/directory
    privateKeySecretRef:
      name: public-issuer-key
