name: a Service counts its ready pods
files: operator.yaml
steps:
  - apply:
      - &service
        apiVersion: v1
        kind: Service
        metadata: { name: web, labels: { example.com/report-health: "true" } }
        spec: { selector: { app: web } }
      - &ready
        apiVersion: v1
        kind: Pod
        metadata: { name: web-1, labels: { app: web } }
        status: { conditions: [{ type: Ready, status: "True" }] }
      - &starting { apiVersion: v1, kind: Pod, metadata: { name: web-2, labels: { app: web } } }
      - { apiVersion: v1, kind: Pod, metadata: { name: other, labels: { app: other } } }
  - expect:
      - kind: Health
        metadata: { namespace: default, name: web }
        pods: [{ name: web-1, ready: true }, { name: web-2, ready: false }]
      - { <<: *service, metadata: { name: web, annotations: { example.com/ready: 1 of 2 } } }

  - delete: [*ready, *starting]
  - expect:
      counts: [{ kind: Health, count: 0 }]
      objects:
        - { <<: *service, metadata: { name: web, annotations: null } }
