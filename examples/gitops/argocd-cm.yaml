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
          if status.lastErrors == nil then health = "Progressing" end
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
    if status.status == "Maintenance" then return { status = "Suspended", message = "Paused" } end
    if status.phase ~= "Ready" then return { status = "Progressing", message = status.status } end
    if obj.spec.primaries > 0 and conditions.Healthy.status == "False" then
      return { status = "Degraded", message = conditions.Healthy.message }
    end
    return { status = "Healthy" }

  # A script replaces Argo CD's own check of every Deployment, so this one judges the rollout too.
  resource.customizations.health.apps_Deployment: |
    local status = obj.status or {}
    local conditions = { MigrationFailed = {}, Progressing = {} }
    for _, condition in ipairs(status.conditions or {}) do conditions[condition.type] = condition end
    if conditions.MigrationFailed.status == "True" then
      return { status = "Degraded", message = conditions.MigrationFailed.message }
    end
    if obj.spec.paused then return { status = "Suspended", message = "Paused" } end
    if (status.observedGeneration or 0) < obj.metadata.generation then
      return { status = "Progressing", message = "The rollout has not begun" }
    end
    if conditions.Progressing.reason == "ProgressDeadlineExceeded" then
      return { status = "Degraded", message = conditions.Progressing.message }
    end
    local new, all, available = status.updatedReplicas or 0, status.replicas or 0, status.availableReplicas or 0
    if new < (obj.spec.replicas or 0) or all > new or available < new then
      return { status = "Progressing", message = new .. " of " .. all .. " pods are new, and " .. available .. " available" }
    end
    return { status = "Healthy" }
