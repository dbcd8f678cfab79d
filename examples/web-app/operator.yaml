# One WebApp becomes a Deployment, then a Service and an Ingress once a pod is available.
apiVersion: dcontroller.io/v1alpha1
kind: Operator
metadata:
  name: web-app
spec:
  serviceAccountRef: { namespace: default, name: web-app }
  controllers:
    # The row names no replicas, so an autoscaler may set them.
    - name: deployment
      sources: [{ apiGroup: example.com, kind: WebApp }]
      pipeline:
        - "@project":
            metadata:
              name: $.metadata.name
              namespace: $.metadata.namespace
              labels: { example.com/web-app: $.metadata.name }
            spec:
              selector: { matchLabels: { example.com/web-app: $.metadata.name } }
              template:
                metadata: { labels: { example.com/web-app: $.metadata.name } }
                spec: { containers: [{ name: app, image: $.spec.image }] }
      targets: [{ apiGroup: apps, kind: Deployment }]

    # The join is soft, so each WebApp has its row whatever becomes of its Deployment.
    - name: app
      sources:
        - { apiGroup: example.com, kind: WebApp }
        - apiGroup: apps
          kind: Deployment
          labelSelector: { matchExpressions: [{ key: example.com/web-app, operator: Exists }] }
      pipeline:
        - "@join":
            - "@and":
                - "@eq": [$.WebApp.metadata.namespace, $.Deployment.metadata.namespace]
                - "@eq": [$.WebApp.metadata.name, $.Deployment.metadata.name]
            - soft: [Deployment]
        - "@project":
            metadata: { name: $.WebApp.metadata.name, namespace: $.WebApp.metadata.namespace }
            host: $.WebApp.spec.host
            available: { "@definedOr": [$.Deployment.status.availableReplicas, 0] }
      targets: [{ kind: App }]

    # A Service has no field named available. The row carries it for createWhen alone.
    - name: service
      sources: [{ kind: App }]
      pipeline:
        - "@project":
            metadata: $.metadata
            available: $.available
            spec:
              selector: { example.com/web-app: $.metadata.name }
              ports: [{ port: 80 }]
      targets: [{ apiGroup: "", kind: Service, createWhen: { "@gt": [$.available, 0] } }]

    - name: ingress
      sources: [{ kind: App }]
      pipeline:
        - "@select": { "@exists": $.host }
        - "@project":
            metadata: $.metadata
            available: $.available
            spec:
              rules:
                - host: $.host
                  http:
                    paths:
                      - {
                          path: /,
                          pathType: Prefix,
                          backend: { service: { name: $.metadata.name, port: { number: 80 } } },
                        }
      targets: [{ apiGroup: networking.k8s.io, kind: Ingress, createWhen: { "@gt": [$.available, 0] } }]

    - name: status
      sources: [{ kind: App }]
      pipeline:
        - "@project": { metadata: $.metadata, status: { availableReplicas: $.available } }
      targets: [{ apiGroup: example.com, kind: WebApp, type: Patcher }]
