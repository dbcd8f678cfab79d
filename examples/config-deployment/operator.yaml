# Restarts a Deployment when its ConfigMap's data changes, and at no other time.
apiVersion: dcontroller.io/v1alpha1
kind: Operator
metadata:
  name: config-deployment
spec:
  controllers:
    - name: restart
      sources:
        - { apiGroup: dcontroller.io, kind: ConfigDeployment, as: link }
        - { apiGroup: "", kind: ConfigMap }
      pipeline:
        - "@join":
            "@and":
              - "@eq": [$.ConfigMap.metadata.namespace, $.link.metadata.namespace]
              - "@eq": [$.ConfigMap.metadata.name, $.link.spec.configMap]
        - "@project":
            - metadata:
                namespace: $.link.metadata.namespace
                name: $.link.spec.deployment
            # A hash of the data, since the ConfigMap's resourceVersion would also move with its labels.
            - spec:
                template:
                  metadata:
                    annotations:
                      example.com/config-hash:
                        "@hash": { text: $.ConfigMap.data, bytes: $.ConfigMap.binaryData }
      target: { apiGroup: apps, kind: Deployment, type: Patcher }
