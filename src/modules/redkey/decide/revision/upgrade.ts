/** Chooses how a revision replaces pods, and saves that in its status. Pods are replaced from the next reconcile on. */

import { type JsonObject, sameJson } from "../../../../formats/json.ts";
import type { PodTemplate } from "../../../../kube/objects/kinds.ts";
import { dataFolder, serverContainer } from "../../api/names.ts";
import { podCountOf } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import { affectsPods } from "../../manifests/pod-template.ts";
import { withTemplateHash } from "../../manifests/template-hash.ts";
import type { Observed } from "../../observe/observed.ts";
import { hasCurrentStatus } from "../../observe/pods.ts";
import type { ConfigChange } from "../../redis-conf/change.ts";
import { awaitAddresses } from "../access/external-services.ts";
import { type Action, type Decision, wipeWarning } from "../common/decision.ts";
import { waitingForPods } from "../common/progress.ts";
import { isDurable, scalingDirection, strategyOf } from "../common/spec-change.ts";
import { dryRunTemplate, hasTemplate } from "../kubernetes/stateful-set-manifest.ts";
import { needsOnlyRelabelling } from "../pods/stateful-set.ts";
import { upgradesBeforeScaling } from "../servers/capacity.ts";
import { keepsConfig } from "../servers/config-reload.ts";
import { decideTopology } from "../servers/topology-steps.ts";
import { type StoredTemplate, templateToStore } from "./stored-template.ts";

const revisionAnnotation = "keelson.dev/config-revision";
/** Past this size, a server may be killed before it has saved its last snapshot. */
const quickSnapshotBytes = 2 ** 30;

/** `undefined` if no pod has to be replaced. */
export function beginPodReplacement(
  observed: Observed,
  template: JsonObject,
  change: ConfigChange,
): Decision | undefined {
  const { objects, pods, active, abandoned } = observed;
  if (objects.statefulSet === undefined) return undefined;
  const replace = (why: string): Decision => replacePods(observed, template, change, why);
  if (!hasTemplate(objects.statefulSet, template) && !needsOnlyRelabelling(observed, template))
    return replace("the pod template changes");
  if (change.is === "restart")
    return replace(`a running server cannot take the change of ${change.directives.join(", ")}`);
  const isMixed = pods.some(({ isOutdated, isRunning }) => isOutdated && isRunning);
  const wasReplacing = [active, ...abandoned].some(({ status }) => status?.upgrade ?? status?.wipes);
  return isMixed && wasReplacing ? replace("some pods have another template") : undefined;
}

function replacePods(observed: Observed, template: JsonObject, change: ConfigChange, why: string): Decision {
  const { spec, previousSpec, pods } = observed;
  const holdsNothing = pods.every(({ isRunning, server }) => !isRunning || server?.keys === 0);
  if (previousSpec === undefined && holdsNothing) return recreateAllPods(observed, []);
  const scaling = scaleBeforeUpgrade(observed);
  if (scaling !== undefined) return scaling;
  if (survivesRestart(observed, template)) return recreateAllPods(observed, []);
  // Recreate applies only to this revision's own changes. Undoing a failed upgrade must not wipe the data.
  const isAsked = spec.upgradeStrategy === "Recreate" && mayReplacePods(previousSpec, spec);
  if (!isAsked) return beginUpgrade(observed, template, change);
  const cause = `${why}, so revision ${spec.sequence} replaces all pods, as Recreate asks`;
  return recreateAllPods(observed, isDurable(spec) ? [] : wipeWarning(observed, cause));
}

export function mayReplacePods(previousSpec: RevisionSpec | undefined, after: RevisionSpec): boolean {
  return previousSpec !== undefined && (affectsPods(previousSpec, after) || !keepsConfig(previousSpec, after));
}

/** Whether a standalone server can simply restart, because all of its keys are on its volume. */
function survivesRestart({ spec, objects, pods }: Observed, template: JsonObject): boolean {
  const [{ server } = {}, ...others] = pods;
  if (spec.mode !== "standalone" || !isDurable(spec) || others.length > 0) return false;
  const filesOf = (pod: PodTemplate | undefined): unknown => {
    const { volumeMounts, args = [] } = pod?.spec.containers.find(({ name }) => name === serverContainer) ?? {};
    const { name, subPath, subPathExpr } = volumeMounts?.find(({ mountPath }) => mountPath === dataFolder) ?? {};
    return [name, subPath, subPathExpr, args.filter((word) => !word.endsWith(".conf"))];
  };
  const isSaved =
    !server || server.isAppendOnly || (server.config.save !== "" && server.usedBytes < quickSnapshotBytes);
  const keepsFiles = sameJson(filesOf(objects.statefulSet?.spec.template), filesOf(template as unknown as PodTemplate));
  return isSaved && keepsFiles && server?.diskFailure === undefined && !server?.isRewriting;
}

function beginUpgrade(observed: Observed, template: JsonObject, change: ConfigChange): Decision {
  const { spec } = observed;
  const pinned = change.is === "none" ? { version: 1, podTemplate: template } : templateForNewConfig(observed);
  const upgrade = strategyOf(spec);
  return {
    is: "acted",
    status: "Upgrading",
    substatus: upgrade === "Failover" ? "RollingUpdate" : "AddingExtraNode",
    partition: spec.primaries - 1,
    actions: [dryRunTemplate(observed, pinned.podTemplate)],
    statusUpdate: { pinned, upgrade },
  };
}

function recreateAllPods(observed: Observed, events: readonly Action[]): Decision {
  const { previousSpec, pods } = observed;
  const pinned = templateToStore(observed);
  return {
    is: "acted",
    status: previousSpec ? "Upgrading" : "Initializing",
    substatus: previousSpec ? "FastUpgrading" : "",
    actions: [dryRunTemplate(observed, pinned.podTemplate), ...events],
    statusUpdate: { wipes: pods.map(({ uid }) => uid), pinned },
  };
}

/**
 * Scales while all pods run one version, since an old replica may be unable to follow a new primary. It is skipped if
 * an earlier upgrade left mixed pods, because their template may be what needs replacing.
 */
function scaleBeforeUpgrade(observed: Observed): Decision | undefined {
  const { spec, previousSpec, objects, pods } = observed;
  const { statefulSet } = objects;
  if (statefulSet === undefined || previousSpec === undefined || upgradesBeforeScaling(observed)) return undefined;
  if (scalingDirection(previousSpec, spec) === undefined && statefulSet.spec.replicas === podCountOf(spec))
    return undefined;
  if (!hasCurrentStatus(statefulSet)) return waitingForPods(observed);
  // The new template may be what a pod needs in order to start, or to find room.
  if (
    pods.some(
      ({ isOutdated, startFailure, unschedulableMessage }) => isOutdated || startFailure || unschedulableMessage,
    )
  )
    return undefined;
  const decision = awaitAddresses(observed) ?? decideTopology(observed);
  return decision.is === "done" ? undefined : decision;
}

/** Adds the revision number to force new pods. The checksum may be unchanged, since it ignores live config changes. */
function templateForNewConfig(observed: Observed): StoredTemplate {
  const { version, podTemplate } = templateToStore(observed);
  const metadata = podTemplate.metadata as JsonObject;
  const annotations = { ...(metadata.annotations as JsonObject), [revisionAnnotation]: String(observed.spec.sequence) };
  return { version, podTemplate: withTemplateHash({ ...podTemplate, metadata: { ...metadata, annotations } }) };
}
