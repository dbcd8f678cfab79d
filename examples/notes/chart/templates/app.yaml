apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
      annotations:
        # These two are all that Keelson needs.
        keelson.dev/migration-enabled: "true"
        keelson.dev/migration-args: '["migrate"]'
        keelson.dev/migration-backoff-limit: {{ .Values.backoffLimit | quote }}
    spec:
      securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: app
          image: {{ printf "%s:%v" .Values.image.repository .Values.image.tag | quote }}
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          args: [serve]
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}-database
          ports:
            - containerPort: 8080
          # Ready only on its own schema, so the old version serves until the migration is done.
          readinessProbe:
            httpGet: { path: /ready, port: 8080 }
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - port: 80
      targetPort: 8080
