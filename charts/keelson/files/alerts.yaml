# A Prometheus rule file. Scrape with honor_labels, so that a series about an object keeps that object's namespace.
groups:
  - name: keelson
    rules:
      - alert: KeelsonMigrationFailing
        expr: max by (namespace, kind, name) (keelson_object_state{kind=~"Deployment|StatefulSet|DaemonSet", state="Stuck"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The migration of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} fails or cannot start
          description: "For the cause and what to do: keelson status -n {{ $labels.namespace }}"
      - alert: KeelsonPatchContested
        expr: max by (namespace, name) (keelson_object_state{kind="Patch", reason="Contested"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Another writer keeps undoing Patch {{ $labels.namespace }}/{{ $labels.name }}
          description: "For its name: keelson status -n {{ $labels.namespace }}"
      - alert: KeelsonPatchFailing
        expr: max by (namespace, name) (keelson_object_state{kind="Patch", state="Stuck", reason!="Contested"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Patch {{ $labels.namespace }}/{{ $labels.name }} is not in sync
          description: "For the cause and what to do: keelson status -n {{ $labels.namespace }}"
      - alert: KeelsonControllerNotReady
        expr: max by (name) (keelson_object_state{kind="Operator", state=~"Stuck|Progressing"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A controller of Operator {{ $labels.name }} is not ready
          description: "For the cause and what to do: keelson status"
      - alert: KeelsonClusterUnhealthy
        expr: |
          max by (namespace, name) (keelson_object_state{kind="Redkey", state="Stuck"})
            or max by (namespace, name) (redkey_phase{phase="Degraded"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Redkey {{ $labels.namespace }}/{{ $labels.name }} is unhealthy, or an operation on it has stopped
          description: "For the cause and what to do: keelson status -n {{ $labels.namespace }}"
      - alert: KeelsonWritesRefused
        expr: max by (namespace, name, reason) (redkey_writes_refused) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A server of Redkey {{ $labels.namespace }}/{{ $labels.name }} refuses writes ({{ $labels.reason }})
          description: "For the server and what to do: keelson redkey status {{ $labels.name }} -n {{ $labels.namespace }}"
      # The range bridges a change of leader, so that one loss is one notification.
      - alert: KeelsonKeysLost
        expr: time() - (max by (namespace, name) (max_over_time(redkey_keys_lost_timestamp_seconds[15m])) > 0) < 86400
        labels: { severity: critical }
        annotations:
          summary: Redkey {{ $labels.namespace }}/{{ $labels.name }} has lost the keys of a shard within the last day
          description: "For what was lost: keelson redkey status {{ $labels.name }} -n {{ $labels.namespace }}"
      - alert: KeelsonDrainBlocked
        expr: max by (namespace, name) (redkey_drain_blocked) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A drain waits for Redkey {{ $labels.namespace }}/{{ $labels.name }}, which is paused or has no room for its keys
          description: "For the cause and what to do: keelson redkey status {{ $labels.name }} -n {{ $labels.namespace }}"
      # A certificate is usually renewed with a third of its life left, so a sixth means that the renewal has failed.
      - alert: KeelsonRedkeyCertificateExpiring
        expr: |
          max by (namespace, name) (redkey_certificate_expiry_timestamp_seconds) - time()
            < clamp_max(max by (namespace, name) (redkey_certificate_lifetime_seconds) / 6, 14 * 86400)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The certificate of Redkey {{ $labels.namespace }}/{{ $labels.name }} is about to expire, or has expired
          description: "Renew its Secret. For why a renewal is refused: keelson redkey status {{ $labels.name }} -n {{ $labels.namespace }}"
      - alert: KeelsonBackupOverdue
        expr: max by (namespace, name) (redkey_backup_overdue_seconds) > 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The last good backup of Redkey {{ $labels.namespace }}/{{ $labels.name }} is older than its schedule allows
          description: "For the cause: keelson redkey backups {{ $labels.name }} -n {{ $labels.namespace }}"
      - alert: KeelsonWatchStale
        expr: max by (job, instance, kind) (keelson_informer_stale_seconds) > 120
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Keelson at {{ $labels.instance }} has not followed changes of {{ $labels.kind }} for over 2 minutes
          description: "It acts on old data. For the cause: keelson doctor"
      # The first half remembers a Lease whose every candidate has gone.
      - alert: KeelsonNoLeader
        expr: |
          max by (name) (max_over_time(leader_election_master_status{name=~"keelson-.+"}[1h]))
            unless max by (name) (leader_election_master_status{name=~"keelson-.+"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Nobody holds Lease {{ $labels.name }}, so its module does nothing
          description: "For the cause: keelson doctor"
      - alert: KeelsonDown
        expr: absent(keelson_build_info)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Keelson pod is being scraped
          description: "For the cause: keelson doctor"
