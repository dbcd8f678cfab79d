{{- if not .Values.migrations.enabled }}
{{- fail "every module is off; set migrations.enabled" }}
{{- end }}
{{- if and (gt (int .Values.replicaCount) 1) (not .Values.leaderElection.enabled) }}
{{- fail "replicaCount above 1 needs leaderElection.enabled" }}
{{- end }}
{{- $scope := include "keelson.scope" . }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- $tag = kindIs "string" $tag | ternary $tag (int64 $tag) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "keelson.fullname" . | quote }}
  namespace: {{ include "keelson.namespace" . | quote }}
  labels:
    {{- include "keelson.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  {{- if not .Values.leaderElection.enabled }}
  # Without a Lease, the old pod must be gone before the new one starts.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "keelson.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict "keelson.dev/operator" "true") (include "keelson.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "keelson.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      # Longer than the 30 s that the operator may take to drain.
      terminationGracePeriodSeconds: 45
      # The image sets the user, so that OpenShift can choose another.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: keelson
          {{- if .Values.image.digest }}
          image: {{ printf "%s@%s" .Values.image.repository .Values.image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%v" .Values.image.repository $tag | quote }}
          {{- end }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --modules=migrations
            - {{ empty $scope | ternary "--watch-all-namespaces" (printf "--watch-namespace=%s" $scope) }}
            - --leader-elect={{ .Values.leaderElection.enabled }}
            - --metrics-bind-address={{ .Values.metrics.enabled | ternary ":8080" "0" }}
            - --log-level={{ .Values.logLevel }}
            - --backoff-limit={{ int64 .Values.migrations.job.backoffLimit }}
            - --active-deadline-seconds={{ int64 .Values.migrations.job.activeDeadlineSeconds }}
            - --ttl-seconds-after-finished={{ int64 .Values.migrations.job.ttlSecondsAfterFinished }}
            - --migration-log-tail={{ .Values.migrations.logTail }}
            - --migration-gate={{ .Values.migrations.gate.enabled }}
            {{- if include "keelson.servesWebhooks" . }}
            - --webhook-bind-address=:{{ int .Values.webhook.port }}
            - --webhook-cert-secret={{ include "keelson.fullname" . }}-webhook
            - --webhook-configurations=mutating/{{ include "keelson.globalName" . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: health
              containerPort: 8081
            {{- if include "keelson.servesWebhooks" . }}
            - name: webhook
              containerPort: {{ int .Values.webhook.port }}
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: 8080
            {{- end }}
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 1
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 20
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
