# A bare spec: one Backend for each Service that has ready addresses.
controllers:
  - name: backends
    sources:
      - { apiGroup: discovery.k8s.io, kind: EndpointSlice }
    pipeline:
      - "@project":
          service:
            namespace: $.metadata.namespace
            name: $.metadata.labels['kubernetes.io/service-name']
          endpoint: $.endpoints
      - "@select": { "@exists": $.service.name }
      - "@unwind": $.endpoint
      - "@select": { "@neq": [$.endpoint.conditions.ready, false] }
      - "@groupBy": [$.service, "$.endpoint.addresses[0]", { distinct: true }]
      - "@project":
          metadata: $.key
          upstream: { "@upstreamName": $.key }
          addresses: $.values
    target: { kind: Backend }
