name: a Deployment restarts when its data changes, and only then
files: [operator.yaml, crd.yaml]
steps:
  - apply:
      - &config { apiVersion: v1, kind: ConfigMap, metadata: { name: settings }, data: { colour: blue } }
      - &web { apiVersion: apps/v1, kind: Deployment, metadata: { name: web } }
      - apiVersion: dcontroller.io/v1alpha1
        kind: ConfigDeployment
        metadata: { name: web }
        spec: { configMap: settings, deployment: web }
  - expect: { writes: 1 }

  - apply: { <<: *config, metadata: { name: settings, labels: { team: shop } } }
  - restart: true
  - expect: { writes: 0 }

  - apply: { <<: *config, data: { colour: green } }
  - expect:
      writes: 1
      objects:
        - <<: *web
          spec: { template: { metadata: { annotations: { example.com/config-hash: 61ffgv } } } }

  - delete: *config
  - expect:
      - { <<: *web, spec: { template: null } }
