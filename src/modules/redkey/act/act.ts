/** Carries a decision's actions out, in order. */

import { hasCode } from "../../../kube/errors.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { writeStatus } from "../../../runtime/status/status.ts";
import { safeMessageOf } from "../../../runtime/status/write-errors.ts";
import { backupRecordOf } from "../api/backup-record.ts";
import { BlockedError, type BlockedReason } from "../api/blocked-error.ts";
import { RedkeyBackup } from "../api/kind.ts";
import { usersFingerprint } from "../decide/access/users.ts";
import type { Action } from "../decide/common/decision.ts";
import type { ActionHistory } from "../observe/observed.ts";
import type { ClusterClient } from "../redis/cluster-client.ts";
import type { Session } from "../redis/protocol/node-client.ts";
import { issue } from "./issue.ts";
import {
  applyObject,
  deleteObject,
  dryRunApply,
  dryRunRecreate,
  expandPvc,
  patchObject,
  rejectionIn,
  setCondition,
} from "./kubernetes-writes.ts";
import type { Transfers } from "./transfers.ts";

export interface ActDependencies {
  readonly context: ReconcileContext;
  readonly clusterClient: ClusterClient;
  readonly session: Session;
  readonly history: ActionHistory;
  readonly transfers: Transfers;
}

/** Failures that did not stop the remaining actions. */
export interface SkippedActions {
  /** Why a PersistentVolumeClaim cannot be expanded. */
  readonly cannotExpand?: string;
  /** The API server's refusal of an optional write. */
  readonly rejection?: BlockedReason;
}

/** A slot migration returns this often, to update the status and to notice a pause, a drain or a new revision. */
const stepTimeLimitMs = 5000;

/** Throws `BlockedError` for what the user has to correct. */
export async function act(actions: readonly Action[], dependencies: ActDependencies): Promise<SkippedActions> {
  let cannotExpand: string | undefined;
  let rejection: BlockedReason | undefined;
  for (const action of actions) {
    try {
      if (action.do === "expand") cannotExpand = (await expandPvc(action, dependencies.context)) ?? cannotExpand;
      else await runAction(action, dependencies);
    } catch (error) {
      if (!action.isOptional || dependencies.context.signal.aborted) throw error;
      rejection ??= rejectionIn(error);
      if (!hasCode(error, 404, 409))
        dependencies.context.log.warn({ action: action.do, error: safeMessageOf(error) }, "skipped an action");
    }
  }
  return { cannotExpand, rejection };
}

async function runAction(action: Exclude<Action, { do: "expand" }>, dependencies: ActDependencies): Promise<unknown> {
  const { context, clusterClient, session, history, transfers } = dependencies;
  switch (action.do) {
    case "apply":
      return applyObject(action, context, history);
    case "tryStatefulSet":
      return dryRunApply({ key: "statefulSet", manifest: action.manifest }, context);
    case "trySuccessor":
      return dryRunRecreate(action, context);
    case "patch":
      return patchObject(action, context);
    case "setCondition":
      return setCondition(action, context);
    case "delete":
      return deleteObject(action, context);
    case "clusterStep":
      context.log.debug({ step: action.step.do }, "taking a step");
      return clusterClient.execute(action.step, session, stepTimeLimitMs);
    case "serverStep":
      context.log.debug({ step: action.step.do, pod: action.step.pod.name }, "changing a server");
      return clusterClient.run(action.step, session);
    case "setUsers": {
      const { pod, users, removed } = action;
      const digest = await clusterClient.setUsers(pod, users, removed, session);
      return history.users.set(pod.server.runId, usersFingerprint(users, removed, digest));
    }
    case "issue":
      return issue(action, context, history);
    case "createBackup":
      return context.client.create(RedkeyBackup, action.manifest as never);
    case "setBackupStatus":
      return writeStatus(context.client, action.backup, action.status);
    case "startTransfer":
      context.log.debug({ step: action.kind }, "starting a transfer");
      if (action.record) {
        const { backup, status } = action.record;
        const metadata = {
          resourceVersion: backup.metadata.resourceVersion,
          annotations: backupRecordOf(backup, action.place),
        };
        await writeStatus(
          context.client,
          await context.client.patch(RedkeyBackup, backup.metadata, "merge", { metadata }),
          status,
        );
      }
      return transfers.start(action);
    case "cancelTransfer":
      return transfers.cancel(action.discardsFiles);
    case "reload":
      return reload(action, dependencies);
    case "snapshot":
      await clusterClient.run(action, session);
      return history.snapshotted.add(action.pod.server.runId);
    case "recordEvent":
      return context.recordEvent(action.notice);
  }
}

async function reload(
  { pods, pairs, file }: Extract<Action, { do: "reload" }>,
  dependencies: ActDependencies,
): Promise<void> {
  const { context, clusterClient, session, history } = dependencies;
  // Dry-run the ConfigMap first: if it were rejected later, nothing would undo the change on the first server.
  for (const write of file) await dryRunApply(write, context);
  for (const [index, pod] of pods.entries()) {
    const answer = await clusterClient.configSet(pod, pairs, session);
    if (answer.is === "needs-restart" && index === 0) {
      history.immutableDirective = answer.directive ?? "a directive";
      return;
    }
    if (answer.is !== "applied")
      throw new BlockedError("ConfigRejected", `${pod.name} rejects the change of config: ${answer.message}`);
    if (index === 0) for (const write of file) await applyObject(write, context, history);
    history.reloaded.add(pod.server.runId);
  }
}
