name: the Service waits for a pod, and stays when the pod goes
files: [crd.yaml, operator.yaml]
steps:
  - apply: &app
      apiVersion: example.com/v1
      kind: WebApp
      metadata: { name: shop }
      spec: { image: "shop:1", host: shop.example.com }
  - expect:
      objects: [&deployment { apiVersion: apps/v1, kind: Deployment, metadata: { name: shop } }]
      absent:
        - &service { apiVersion: v1, kind: Service, metadata: { name: shop } }
        - &ingress { apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: { name: shop } }

  - apply: { <<: *deployment, status: { availableReplicas: 1 } }
  - expect: [*service, *ingress, { <<: *app, status: { availableReplicas: 1 } }]

  - apply: { <<: *deployment, status: { availableReplicas: 0 } }
  - expect: [*service, *ingress, { <<: *app, status: { availableReplicas: 0 } }]

  - delete: *app
  - expect:
      absent: [*deployment, *service, *ingress]
