{{- if and (gt (int .Values.replicaCount) 1) (not .Values.leaderElection.enabled) }}
{{- fail "replicaCount above 1 needs leaderElection.enabled" }}
{{- end }}
{{- $scope := include "keelson.scope" . }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- $tag = kindIs "string" $tag | ternary $tag (int64 $tag) }}
{{- $namespace := include "keelson.namespace" . }}
{{- range $part := include "keelson.parts" . | fromJsonArray }}
{{- $mountsCertificate := and $part.hasCertificate (ne $.Values.webhook.certs "self") }}
{{- $mountsClientCa := and $part.servesWebhooks $.Values.webhook.clientCA }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "keelson.metadata" (list $ $part $part.name) }}
spec:
  replicas: {{ int $.Values.replicaCount }}
  {{- if or $part.hostNetwork (not $.Values.leaderElection.enabled) }}
  # Without a Lease, or on the node's own ports, the old pod must be gone before the new one starts.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "keelson.selectorLabels" (list $ $part) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict "keelson.dev/operator" "true") (include "keelson.labels" (list $ $part) | fromYaml) $.Values.podLabels | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $part.account | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- if $part.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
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
          {{- if $.Values.image.digest }}
          image: {{ printf "%s@%s" $.Values.image.repository $.Values.image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%v" $.Values.image.repository $tag | quote }}
          {{- end }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - run
            - --modules={{ join "," $part.modules }}
            - {{ empty $scope | ternary "--watch-all-namespaces" (printf "--watch-namespace=%s" $scope) }}
            - --leader-elect={{ $.Values.leaderElection.enabled }}
            - --metrics-bind-address={{ $.Values.metrics.enabled | ternary (printf ":%d" (int $part.ports.metrics)) "0" }}
            {{- if $part.securesMetrics }}
            - --metrics-secure=true
            {{- end }}
            - --health-probe-bind-address=:{{ int $part.ports.health }}
            - --log-level={{ $.Values.logLevel }}
            {{- if has "migrations" $part.modules }}
            - --backoff-limit={{ int64 $.Values.migrations.job.backoffLimit }}
            - --active-deadline-seconds={{ int64 $.Values.migrations.job.activeDeadlineSeconds }}
            - --ttl-seconds-after-finished={{ int64 $.Values.migrations.job.ttlSecondsAfterFinished }}
            - --migration-log-tail={{ $.Values.migrations.logTail }}
            - --migration-gate={{ $.Values.migrations.gate.enabled }}
            {{- if $part.gates }}
            - --migration-gate-configuration={{ include "keelson.globalName" $ }}
            {{- end }}
            {{- end }}
            {{- if and (has "patches" $part.modules) $.Values.inject.lookupRules }}
            - --inject-lookup-account={{ $namespace }}/{{ include "keelson.lookupAccount" $ }}
            {{- end }}
            {{- if has "pipelines" $part.modules }}
            - --pipeline-default-account={{ $namespace }}/{{ include "keelson.pipelineAccount" $ }}
            - --view-bind-address={{ $part.servesViews | ternary ":8443" "0" }}
            {{- range $name, $limit := $.Values.pipelines.limits }}
            - --pipeline-limits={{ $name }}={{ int64 $limit }}
            {{- end }}
            {{- end }}
            {{- if has "crd-guard" $part.modules }}
            - --crd-guard-groups={{ join "," $.Values.crdGuard.groups }}
            - --crd-guard-mode={{ $.Values.crdGuard.mode }}
            {{- end }}
            {{- if $part.hasCertificate }}
            - --webhook-bind-address={{ $part.servesWebhooks | ternary (printf ":%d" (int $part.ports.webhook)) "0" }}
            {{- if $mountsCertificate }}
            - --webhook-cert-dir=/etc/keelson/certificate
            {{- else }}
            - --webhook-cert-secret={{ $part.secret }}
            {{- range $part.configurations }}
            - --webhook-configurations=mutating/{{ . }}
            {{- end }}
            {{- range $part.validating }}
            - --webhook-configurations=validating/{{ . }}
            {{- end }}
            {{- range $part.hosts }}
            - --webhook-hosts={{ . }}.{{ $namespace }}.svc
            {{- end }}
            {{- end }}
            {{- if $mountsClientCa }}
            - --webhook-client-ca=/etc/keelson/client-ca/ca.crt
            {{- end }}
            {{- end }}
            {{- range $.Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            {{- if has "redkey" $part.modules }}
            {{- /* For the Redkeys' NetworkPolicies. No value changes these labels, so no upgrade locks Keelson out. */}}
            - name: POD_LABELS
              value: keelson.dev/operator=true,app.kubernetes.io/component={{ $part.component }}
            {{- if $part.hostNetwork }}
            - name: HOST_NETWORK
              value: "true"
            {{- end }}
            {{- end }}
            {{- with and (has "redkey" $part.modules) $.Values.redkey.defaultImage }}
            - name: RELATED_IMAGE_REDIS
              value: {{ quote . }}
            {{- end }}
            {{- with $.Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: health
              containerPort: {{ int $part.ports.health }}
            {{- if $part.servesWebhooks }}
            - name: webhook
              containerPort: {{ int $part.ports.webhook }}
            {{- end }}
            {{- if $part.servesViews }}
            - name: views
              containerPort: 8443
            {{- end }}
            {{- if $.Values.metrics.enabled }}
            - name: metrics
              containerPort: {{ int $part.ports.metrics }}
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
            {{- toYaml $.Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- if or $mountsCertificate $mountsClientCa }}
          volumeMounts:
            {{- if $mountsCertificate }}
            - { name: certificate, mountPath: /etc/keelson/certificate, readOnly: true }
            {{- end }}
            {{- if $mountsClientCa }}
            - { name: client-ca, mountPath: /etc/keelson/client-ca, readOnly: true }
            {{- end }}
      volumes:
        {{- if $mountsCertificate }}
        - name: certificate
          secret:
            secretName: {{ $part.secret | quote }}
        {{- end }}
        {{- if $mountsClientCa }}
        - name: client-ca
          configMap:
            name: {{ $part.service }}
        {{- end }}
      {{- end }}
{{- end }}
