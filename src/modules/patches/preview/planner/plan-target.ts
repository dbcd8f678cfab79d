/** Reconciles one target of one Patch on an overlay, with the controller's own code. */
import { retryingConflicts } from "../../../../kube/client/conflicts.ts";
import { serviceAccountUsername } from "../../../../kube/rbac/access-review.ts";
import type { Overlay } from "../../../../runtime/overlay/overlay.ts";
import { RevertRecorder } from "../../act/revert/recorder.ts";
import { ClusterWriter } from "../../act/target-writer.ts";
import type { Entries } from "../../api/entry.ts";
import { asFailure, Failure } from "../../api/failure.ts";
import { type Patch, serviceAccountOf } from "../../api/kind.ts";
import { describeTarget, matchesRef, namedTarget, type TargetRef } from "../../api/target.ts";
import { type ClusterReader, clusterReader, readTarget } from "../../observe/cluster-reader.ts";
import { previewTarget } from "../preview-target.ts";
import type { PlannedRecords } from "./planned-records.ts";

export interface TargetResult {
  readonly failures: readonly Failure[];
  /** All its writes restore what the Patch had replaced. */
  readonly isRevert?: boolean;
  /** Fields that a revert leaves, as someone else has changed them. */
  readonly skipped?: readonly string[];
}

const maxAttempts = 6;

export function readerOn(overlay: Overlay, patch: Patch): ClusterReader {
  const schemas = { of: overlay.schemaOf.bind(overlay) };
  return clusterReader(overlay.client, schemas, serviceAccountUsername(serviceAccountOf(patch)));
}

export function planTarget(
  reader: ClusterReader,
  ref: TargetRef,
  { valid, invalid }: Entries,
  records: PlannedRecords | undefined,
): Promise<TargetResult> {
  const entries = valid.filter(({ targets }) => matchesRef(targets, ref));
  const failed = (failure: Failure): TargetResult => ({ failures: [failure.within(describeTarget(ref))] });
  return retryingConflicts(maxAttempts, async () => {
    const target = await readTarget(reader, ref).catch(asFailure);
    if (target instanceof Failure) return failed(target);
    if (target === undefined) {
      const isNamed = entries.some(({ targets }) => namedTarget(targets, ref.namespace !== undefined));
      return isNamed ? failed(new Failure("TargetNotFound", "it does not exist")) : { failures: [] };
    }
    const context = { entries, reader, writer: new ClusterWriter(reader) };
    const skipped: string[] = [];
    const state = { recorded: records?.headerOf(ref) };
    const onSkipped = (paths: readonly string[]): void => void skipped.push(...paths);
    const recorder =
      records && new RevertRecorder({ ...context, records, state, invalid: [...invalid.keys()], onSkipped });
    await recorder?.dropStaleRecord(target);
    const { writes, failures } = await previewTarget(target, { ...context, recorder });
    return { failures, skipped, isRevert: writes.every(({ entry }) => entry === undefined) };
  });
}
