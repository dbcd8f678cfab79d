# Merge into Argo CD's own ConfigMap:
#   kubectl patch configmap argocd-cm -n argocd --type=merge --patch-file examples/gitops/argocd-cm.yaml
data:
  resource.customizations.health.redhatcop.redhat.io_Patch: |
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          local health = "Degraded"
          if condition.status == "True" then health = "Healthy" end
          if condition.reason == "Suspended" then health = "Suspended" end
          return { status = health, message = condition.message }
        end
      end
    end
    return { status = "Progressing", message = "Waiting for Keelson" }

  resource.customizations.health.dcontroller.io_Operator: |
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          local health = "Degraded"
          local isOfControllers = condition.reason == "NotReady" or condition.reason == "ReconciliationFailed"
          if isOfControllers and status.lastErrors == nil then health = "Progressing" end
          if obj.spec.suspend then health = "Suspended" end
          if condition.status == "True" then health = "Healthy" end
          return { status = health, message = condition.message }
        end
      end
    end
    return { status = "Progressing", message = "Waiting for Keelson" }

  resource.customizations.health.redkey.inditex.dev_Redkey: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for Keelson" }
    end
    local conditions = { Ready = {}, Healthy = {} }
    for _, condition in ipairs(status.conditions or {}) do conditions[condition.type] = condition end
    if status.phase == "Error" then return { status = "Degraded", message = conditions.Ready.message } end
    local isIdle = status.phase == "Ready" or status.status == "Maintenance"
    if status.phase == "Degraded" or (isIdle and obj.spec.primaries > 0 and conditions.Healthy.status == "False") then
      return { status = "Degraded", message = conditions.Healthy.message }
    end
    if status.status == "Maintenance" then return { status = "Suspended", message = "Paused" } end
    if status.phase ~= "Ready" then return { status = "Progressing", message = status.status } end
    return { status = "Healthy" }

  resource.customizations.health.keelson.dev_RedkeyBackup: |
    local status = obj.status or {}
    local message = ((status.conditions or {})[1] or {}).message
    if status.phase == "Complete" then return { status = "Healthy" } end
    if status.phase == "Failed" then return { status = "Degraded", message = message } end
    return { status = "Progressing", message = message }

  # A script replaces Argo CD's own check of every object of its kind, so these judge rollouts and Jobs too.
  resource.customizations.health.apps_Deployment: &workload |
    local spec, status = obj.spec, obj.status or {}
    local conditions = { Migrated = {}, MigrationObserved = {}, Progressing = {} }
    for _, condition in ipairs(status.conditions or {}) do conditions[condition.type] = condition end

    local asks = ((spec.template or {}).metadata or {}).annotations or {}
    local labels, annotations = obj.metadata.labels or {}, obj.metadata.annotations or {}
    local isOpenfga = obj.kind == "Deployment" and annotations["openfga.dev/migration-enabled"] == "true"
      and labels["app.kubernetes.io/part-of"] == "openfga"
      and labels["app.kubernetes.io/component"] == "authorization-controller"
    local migrates = isOpenfga or (obj.kind ~= "DaemonSet" and asks["keelson.dev/migration-enabled"] == "true")
    local isObserved = conditions.MigrationObserved.message == "" .. obj.metadata.generation
    if isObserved or migrates or (asks["keelson.dev/migration-wait-for"] or "") ~= "" then
      local migrated = conditions.Migrated
      if not isObserved then
        return { status = "Progressing", message = "Waiting for Keelson" }
      end
      if migrated.status == "False" then return { status = "Degraded", message = migrated.message } end
      if migrated.status ~= "True" then return { status = "Progressing", message = migrated.message } end
    end

    if spec.paused then return { status = "Suspended", message = "Paused" } end
    if (status.observedGeneration or 0) < obj.metadata.generation then
      return { status = "Progressing", message = "The rollout has not begun" }
    end
    if conditions.Progressing.reason == "ProgressDeadlineExceeded" then
      return { status = "Degraded", message = conditions.Progressing.message }
    end
    local wanted, all = spec.replicas or 0, status.replicas or 0
    local new, available = status.updatedReplicas or 0, status.availableReplicas or 0
    if obj.kind == "DaemonSet" then
      wanted, all = status.desiredNumberScheduled or 0, status.currentNumberScheduled or 0
      new, available = status.updatedNumberScheduled or 0, status.numberAvailable or 0
    end
    local strategy = spec.updateStrategy or {}
    local kept = (strategy.rollingUpdate or {}).partition or 0
    if strategy.type == "OnDelete" then kept = all end
    if new + kept < wanted or new + kept < all or available < wanted or available < new then
      return { status = "Progressing", message = new .. " of " .. all .. " pods are new, and " .. available .. " available" }
    end
    return { status = "Healthy" }
  resource.customizations.health.apps_StatefulSet: *workload
  resource.customizations.health.apps_DaemonSet: *workload

  resource.customizations.health.batch_Job: |
    local conditions = { Migrated = {}, Failed = {}, Complete = {}, Suspended = {} }
    for _, condition in ipairs((obj.status or {}).conditions or {}) do conditions[condition.type] = condition end
    if conditions.Failed.status == "True" then return { status = "Degraded", message = conditions.Failed.message } end
    if conditions.Complete.status == "True" then return { status = "Healthy", message = conditions.Complete.message } end
    if conditions.Suspended.status == "True" then return { status = "Suspended", message = conditions.Suspended.message } end
    if conditions.Migrated.status == "False" then return { status = "Degraded", message = conditions.Migrated.message } end
    return { status = "Progressing", message = conditions.Migrated.message }
