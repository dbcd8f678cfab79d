/** Creates, updates and deletes a Redkey's revisions, and writes its status. One store lasts for one reconcile. */
import { timestamp } from "../../../formats/time.ts";
import { hasCode, ignoring } from "../../../kube/errors.ts";
import { controllerOf } from "../../../kube/objects/object.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { writeStatus } from "../../../runtime/status/status.ts";
import type { BlockedReason } from "../api/blocked-error.ts";
import { generationAnnotation, type Redkey, RedkeyConfig } from "../api/kind.ts";
import { activeRevision, obsoleteRevisions, type Revision } from "../api/revision.ts";
import { revisionSpecOf } from "../api/revision-spec.ts";
import type { RedkeySpec, RedkeyStatus, RevisionSpec, RevisionStatus } from "../api/schema.ts";
import type { Decision } from "../decide/common/decision.ts";
import { nextQueueStep } from "../decide/revision/queue.ts";
import { metadataOf } from "../manifests/manifests.ts";
import type { RedkeyMetrics } from "../metrics/metrics.ts";
import { byOwner, Revisions } from "../observe/watched.ts";
import { emptyStatus, withConditions } from "../status/conditions.ts";
import { redkeyStatusOf } from "../status/redkey-status.ts";
import { rejectionIn } from "./kubernetes-writes.ts";

export class RevisionStore {
  /** Both are updated after each write, so later steps of this reconcile see the result. */
  redkey: Redkey;
  revisions: Revision[];
  readonly #context: ReconcileContext;
  readonly #metrics: RedkeyMetrics;

  constructor(redkey: Redkey, context: ReconcileContext, metrics: RedkeyMetrics) {
    this.#metrics = metrics;
    this.redkey = redkey;
    this.#context = context;
    this.revisions = context.cache
      .byIndex<RedkeyConfig>(Revisions, byOwner, redkey.metadata.uid)
      .filter((one): one is Revision => one.spec !== undefined && one.metadata.deletionTimestamp === undefined)
      .sort((left, right) => left.spec.sequence - right.spec.sequence);
  }

  /**
   * Applies the queue's steps (create, supersede, start, delete) until none is left. If the API server rejects the new
   * revision, it resolves to the reason, and the active revision stays active.
   */
  async advanceQueue(): Promise<BlockedReason | undefined> {
    const { spec, status, metadata } = this.redkey;
    const { generation } = metadata;
    if (spec === undefined) return undefined;
    if (status === undefined && this.revisions.length === 0)
      await this.#replaceStatus({ phase: "Configuring", nodes: {}, closedByDefault: true });
    for (;;) {
      const step = nextQueueStep({
        revisions: this.revisions,
        generation,
        primaries: spec.primaries,
        isPaused: spec.paused === true,
      });
      if (step.do === "nothing") return undefined;
      if (step.do === "create") {
        try {
          await this.#metrics.inStage("create_new_config", this.#create(spec, step.sequence));
        } catch (error) {
          const rejection = rejectionIn(error);
          if (rejection === undefined) throw error;
          // The rejection may come from a quota, which deleting obsolete revisions frees.
          for (const revision of obsoleteRevisions(this.revisions)) await this.deleteRevision(revision);
          return rejection;
        }
        this.#metrics.creations.inc({ reason: step.sequence === 1 ? "initial" : "generation_change" });
      } else if (step.do === "delete") {
        await this.#metrics.inStage("cleanup_superseded_configs", this.deleteRevision(step.revision));
        this.#metrics.cleanups.inc();
      } else {
        const { revision, phase } = step;
        // A revision that starts inherits `status.nodes`, so that the Redkey's status never shows no servers.
        const nodes =
          phase === "InProgress"
            ? (this.revisions.findLast(({ status }) => status?.pinned)?.status?.nodes ?? {})
            : (revision.status?.nodes ?? {});
        const conditions =
          phase === "InProgress"
            ? (activeRevision(this.revisions)?.status?.conditions ?? []).filter(({ type }) => type !== "Error")
            : [];
        const next = {
          ...emptyStatus,
          ...revision.status,
          ...(phase === "InProgress" && { tls: this.redkey.status?.tls, lastBackup: this.redkey.status?.lastBackup }),
          nodes,
          configPhase: phase,
          observedGeneration: revision.metadata.generation,
        };
        await this.writeRevision(revision, withConditions(revision.status, next, conditions, Date.now()));
      }
    }
  }

  /** `failure`: why the reconcile broke off. */
  async writeStatus(failure?: BlockedReason): Promise<void> {
    const status = redkeyStatusOf(this.redkey, this.revisions, Date.now(), failure);
    this.#metrics.observe(this.redkey, status, activeRevision(this.revisions), Date.now());
    await this.#metrics.inStage("aggregate_status", this.#replaceStatus(status).catch(ignoring(404)));
  }

  async recordLoss(message: string): Promise<void> {
    const { status = { phase: "Degraded", nodes: {} } } = this.redkey;
    if (status.lastLoss?.message === message) return;
    this.#context.recordEvent({ type: "Warning", reason: "ShardLost", message, once: message });
    this.#context.log.warn({ reason: "ShardLost", error: message }, "keys are lost");
    await this.#replaceStatus({ ...status, lastLoss: { time: timestamp(Date.now()), message } });
  }

  /** Saves what a decision says of backups, which outlasts the revisions. */
  async recordBackups({ restore, lastScheduleTime }: Decision): Promise<void> {
    if (restore === undefined && lastScheduleTime === undefined) return;
    const { status = { phase: "Configuring", nodes: {} } } = this.redkey;
    await this.#replaceStatus({
      ...status,
      ...(restore !== undefined && { restore: restore ?? undefined }),
      ...(lastScheduleTime !== undefined && { lastScheduleTime }),
    });
  }

  /** Fails if the revision has changed since it was read, so a user's `Maintenance` is never overwritten. */
  async writeRevision(revision: Revision, status: RevisionStatus): Promise<void> {
    const written = await writeStatus(this.#context.client, revision, status);
    this.revisions = this.revisions.map((one) => (one === revision ? written : one));
  }

  async deleteRevision(revision: Revision): Promise<void> {
    await this.#context.client.delete(RedkeyConfig, revision.metadata, {
      preconditions: { uid: revision.metadata.uid },
    });
    this.revisions = this.revisions.filter((one) => one !== revision);
  }

  async #replaceStatus(status: RedkeyStatus): Promise<void> {
    this.redkey = await writeStatus(this.#context.client, this.redkey, status);
  }

  async #create(redkeySpec: RedkeySpec, sequence: number): Promise<void> {
    const { client } = this.#context;
    const { name, generation, uid } = this.redkey.metadata;
    const spec = revisionSpecOf(redkeySpec, sequence);
    const metadataFor = (source: RevisionSpec): ReturnType<typeof metadataOf> => {
      const base = metadataOf(this.redkey, source, `${name}-${sequence}`);
      return { ...base, annotations: { ...base.annotations, [generationAnnotation]: String(generation) } };
    };
    const metadata = metadataFor(spec);
    // Strictly, or an older CRD would drop a field such as `tls` in silence.
    const options = { strict: true };
    const creating = client.create(RedkeyConfig, { metadata, spec } as never, options).catch((error: unknown) => {
      if (!hasCode(error, 422)) throw error;
      // An invalid label must be reported in the revision's status, so create the revision without labels.
      const bare = metadataFor({ ...spec, labels: undefined, annotations: undefined });
      return client.create(RedkeyConfig, { metadata: bare, spec } as never, options);
    });
    const created = await creating.catch(async (error: unknown) => {
      const existing = hasCode(error, 409) ? await client.get(RedkeyConfig, metadata) : undefined;
      const isOurs =
        existing !== undefined &&
        controllerOf(existing)?.uid === uid &&
        existing.metadata.deletionTimestamp === undefined;
      if (isOurs) return existing;
      throw existing === undefined
        ? error
        : new Error(`RedkeyConfig ${metadata.name} exists and does not belong to this Redkey`);
    });
    this.revisions = [...this.revisions, created as Revision];
  }
}
