# Writes on each Service how many of the pods that it selects are ready, by way of a view that kubectl can read.
apiVersion: dcontroller.io/v1alpha1
kind: Operator
metadata:
  name: service-health
spec:
  deletionPolicy: Delete
  controllers:
    - name: count
      sources:
        - apiGroup: ""
          kind: Service
          labelSelector: { matchLabels: { example.com/report-health: "true" } }
        - { apiGroup: "", kind: Pod }
      pipeline:
        - "@join":
            "@and":
              - "@eq": [$.Pod.metadata.namespace, $.Service.metadata.namespace]
              - "@selector": [$.Service.spec.selector, $.Pod.metadata.labels]
        - "@project":
            metadata:
              namespace: $.Service.metadata.namespace
              name: $.Service.metadata.name
            pods:
              name: $.Pod.metadata.name
              ready:
                "@eq": ["$.Pod.status.conditions[?(@.type=='Ready')].status", "True"]
        - "@gather": [$.metadata, $.pods]
      target: { kind: Health }

    - name: report
      sources:
        - kind: Health
      pipeline:
        - "@project":
            metadata:
              namespace: $.metadata.namespace
              name: $.metadata.name
              annotations:
                example.com/ready:
                  "@concat":
                    - "@len": { "@filter": [$$.ready, $.pods] }
                    - " of "
                    - "@len": $.pods
      target: { apiGroup: "", kind: Service, type: Patcher }
