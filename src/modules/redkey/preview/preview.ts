/** Predicts what a new spec would do, by running the operator's `decide` repeatedly against a model. */

import { BlockedError, type BlockedReason } from "../api/blocked-error.ts";
import { isSharded } from "../api/features.ts";
import { generationAnnotation, type Redkey } from "../api/kind.ts";
import { serverContainer } from "../api/names.ts";
import { activeRevision, isUnfinished, lastApplied, type Revision } from "../api/revision.ts";
import { podCountOf, revisionSpecOf } from "../api/revision-spec.ts";
import { backupPhaseOf } from "../decide/backups/backup-status.ts";
import { expiredBackups } from "../decide/backups/retention.ts";
import { isDurable } from "../decide/common/spec-change.ts";
import { decide } from "../decide/decide.ts";
import { checkName } from "../decide/revision/preconditions.ts";
import { nextQueueStep } from "../decide/revision/queue.ts";
import { mayReplacePods } from "../decide/revision/upgrade.ts";
import { observedFrom } from "../observe/from-snapshot.ts";
import { emptyHistory, type Snapshot } from "../observe/observed.ts";
import { emptyStatus } from "../status/conditions.ts";
import { revisionStatusOf } from "../status/revision-status.ts";
import { healthReportOf } from "../status/server-conditions.ts";
import { KubernetesModel, type ModelObjects } from "./kubernetes-model.ts";
import { standInsFor, storedSecretsFor } from "./stand-ins.ts";
import { StepSummary } from "./step-summary.ts";

export interface Preview {
  readonly steps: readonly string[];
  readonly slotsToMove: number;
  readonly restarts: number;
  /** `possible`: it depends on what only a server can tell, or on how a queued revision ends. */
  readonly wipe: "none" | "possible" | "certain";
  /** Why the revision would end in Error. */
  readonly refusal?: string;
  /** Why the preview could not be taken to its end. */
  readonly unverified?: string;
}

export interface PreviewInput extends ModelObjects, Pick<Snapshot, "foreign" | "backups" | "restoreSource"> {
  /** With the new spec, and the status that it has now. */
  readonly redkey: Redkey & Required<Pick<Redkey, "spec">>;
  /** In the order of their sequence. */
  readonly revisions: readonly Revision[];
  /** What is wrong with a Secret that the new spec names. */
  readonly secretProblem?: BlockedReason;
}

/** The cost of a decision grows with the square of the number of servers. */
const maxPods = 200;
/** Long enough to skip every wait that only needs time to pass. */
const unchangedMs = 60_000;

export function preview(input: PreviewInput): Preview {
  const { redkey, revisions } = input;
  const steps = new StepSummary();
  const waits = revisions
    .filter(isUnfinished)
    .map(({ spec }) => `carry on with revision ${spec.sequence}, which is unfinished`);
  for (const { metadata } of input.backups?.filter((one) => ["Copying", "Verifying"].includes(backupPhaseOf(one))) ??
    [])
    waits.unshift(`wait for backup ${metadata.name}`);
  const ending = (rest: Partial<Preview>): Preview => ({
    steps: [...waits, ...steps.lines],
    slotsToMove: steps.slotsToMove,
    restarts: steps.restarts,
    wipe: "none",
    ...rest,
  });
  const sizes = [revisionSpecOf(redkey.spec, 0), ...revisions.map(({ spec }) => spec)].map(podCountOf);
  if (Math.max(...sizes) > maxPods) return ending({ unverified: `a preview covers at most ${maxPods} pods` });
  try {
    if (revisions.length === 0) checkName(redkey.metadata.name);
    return ending(run(input, steps, 100 + 40 * sizes.reduce((sum, size) => sum + size)));
  } catch (error) {
    if (error instanceof BlockedError) return ending({ refusal: error.message });
    throw error;
  }
}

function run(input: PreviewInput, steps: StepSummary, maxDecisions: number): Partial<Preview> {
  const { foreign, objects, restoreSource } = input;
  let { redkey } = input;
  const applied = lastApplied(input.revisions)?.spec;
  const model = new KubernetesModel(
    { ...input, objects: { ...objects, ...storedSecretsFor(redkey, applied) } },
    redkey.status?.nodes ?? {},
    isSharded(redkey.spec),
    applied && standInsFor(redkey.metadata, applied).password,
  );
  if (applied === undefined && input.pvcs.length === 0 && redkey.spec.restoreFrom) model.emptyServers();
  // The operator's default image is not known here. It is taken to be the running one only if that came from it.
  const server = objects.statefulSet?.spec.template.spec.containers.find(({ name }) => name === serverContainer);
  const environment = { defaultImage: (!applied?.image && server?.image) || "default", isOpenShift: false };
  // Preview a paused Redkey as if it were resumed.
  let revisions: readonly Revision[] = input.revisions.map((one) =>
    one.status?.status === "Maintenance" ? { ...one, status: { ...one.status, status: "Ready" } } : one,
  );
  let wipe: Preview["wipe"] = "none";
  let last: Revision | undefined;
  for (let count = 0; count < maxDecisions; count++) {
    revisions = advanceQueue(redkey, revisions);
    const active = activeRevision(revisions);
    if (active === undefined) return { wipe };
    const { spec } = active;
    if (spec.sequence !== last?.spec.sequence) model.history = emptyHistory();
    last = active;
    const isNewest = active === revisions.at(-1);
    const standIns = standInsFor(redkey.metadata, spec);
    const password = (isNewest && spec.primaries > 0 && input.secretProblem) || standIns.password;
    const snapshot = {
      redkey,
      revisions,
      active,
      foreign,
      environment,
      ...standIns,
      password,
      restoreSource,
      isPaused: false,
      nowMs: count * unchangedMs,
    };
    const observed = { ...observedFrom({ ...snapshot, ...model.state, cordonedNodes: new Set() }), unchangedMs };
    const decision = decide(observed);
    if (decision.refusal && isNewest) return { wipe, refusal: decision.refusal.message };

    for (const action of decision.actions) {
      steps.add(action, observed);
      if (action.do === "recordEvent" && action.notice.reason === "WipingData") wipe = "certain";
      const mayReplace =
        action.do === "reload" || (isNewest && input.revisions.some(isUnfinished) && mayReplacePods(applied, spec));
      if (wipe === "none" && mayReplace && spec.upgradeStrategy === "Recreate" && !isDurable(spec)) wipe = "possible";
    }
    if (decision.is === "done" && isNewest) {
      steps.addBackups(applied, spec, expiredBackups(redkey, spec, input.backups ?? []).length);
      return { wipe };
    }
    if (decision.restore !== undefined)
      redkey = {
        ...redkey,
        status: { phase: "", nodes: {}, ...redkey.status, restore: decision.restore ?? undefined },
      };
    if (decision.is === "waiting" && decision.actions.length === 0 && !decision.refusal && !decision.dueMs)
      return { wipe, unverified: `it would wait: ${decision.message ?? decision.reason}` };
    model.applyActions(decision.actions, isDurable(spec));
    const status = revisionStatusOf({ ...observed, unchangedMs: 0 }, decision, healthReportOf(observed, decision));
    revisions = revisions.map((one) => (one === active ? { ...one, status } : one));
  }
  return { wipe, unverified: `it has not ended after ${maxDecisions} steps` };
}

/** The revisions after the new spec has been queued and the queue has no step left. */
function advanceQueue(
  { metadata, spec, status }: PreviewInput["redkey"],
  queue: readonly Revision[],
): readonly Revision[] {
  for (let revisions = queue; ; ) {
    const step = nextQueueStep({
      revisions,
      generation: metadata.generation,
      primaries: spec.primaries,
      isPaused: false,
    });
    if (step.do === "nothing") return revisions;
    if (step.do === "create") {
      const annotations = { [generationAnnotation]: String(metadata.generation) };
      revisions = [
        ...revisions,
        { metadata: { annotations }, spec: revisionSpecOf(spec, step.sequence) } as unknown as Revision,
      ];
    } else if (step.do === "delete") {
      revisions = revisions.filter((one) => one !== step.revision);
    } else {
      const nodes = revisions.findLast((one) => one.status?.pinned)?.status?.nodes ?? status?.nodes ?? {};
      const next = { ...emptyStatus, ...step.revision.status, nodes, configPhase: step.phase };
      revisions = revisions.map((one) => (one === step.revision ? { ...one, status: next } : one));
    }
  }
}
