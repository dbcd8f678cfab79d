# Ties a Deployment to a ConfigMap in the same namespace.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configdeployments.dcontroller.io
spec:
  group: dcontroller.io
  scope: Namespaced
  names: { kind: ConfigDeployment, plural: configdeployments }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [configMap, deployment]
              properties:
                configMap: { type: string }
                deployment: { type: string }
