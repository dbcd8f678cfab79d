/** Reads and writes a Redkey's revisions. */
import { sameJson } from "../../formats/json.ts";
import { hasCode } from "../../kube/errors.ts";
import { controllerOf } from "../../kube/objects.ts";
import type { Context } from "../../runtime/controller.ts";
import { replaceStatus } from "../../runtime/status.ts";
import type { RedkeySpec, RevisionSpec, RevisionStatus } from "./api.ts";
import { generationAnnotation, type Redkey, RedkeyConfig } from "./kind.ts";
import type { RedkeyMetrics } from "./metrics/metrics.ts";
import { metadataOf } from "./objects/manifests.ts";
import { revisionSpecOf } from "./objects/revision-spec.ts";
import { activeOf, nextQueueStep, type Revision } from "./queue.ts";
import { dated } from "./status.ts";
import { byOwner, Revisions } from "./watched.ts";

export const blankStatus: RevisionStatus = { status: "", substatus: { status: "", upgradingPartition: 0 }, nodes: {} };

export class RevisionList {
  all: Revision[];
  readonly #redkey: Redkey;
  readonly #context: Context;
  readonly #metrics: RedkeyMetrics;

  constructor(redkey: Redkey, context: Context, metrics: RedkeyMetrics) {
    this.#metrics = metrics;
    this.#redkey = redkey;
    this.#context = context;
    this.all = context.cache
      .byIndex<RedkeyConfig>(Revisions, byOwner, redkey.metadata.uid)
      .filter((one): one is Revision => one.spec !== undefined && one.metadata.deletionTimestamp === undefined)
      .sort((left, right) => left.spec.sequence - right.spec.sequence);
  }

  /** Records the spec, supersedes, starts and cleans up, until the queue needs nothing more. */
  async settle(spec: RedkeySpec): Promise<void> {
    const { generation } = this.#redkey.metadata;
    for (;;) {
      const step = nextQueueStep({
        revisions: this.all,
        generation,
        primaries: spec.primaries,
        isPaused: spec.paused === true,
      });
      if (step.do === "nothing") return;
      if (step.do === "create") {
        await this.#metrics.inStage("create_new_config", this.#create(spec, step.sequence));
        this.#metrics.creations.inc({ reason: step.sequence === 1 ? "initial" : "generation_change" });
      } else if (step.do === "delete") {
        await this.#metrics.inStage("cleanup_superseded_configs", this.delete(step.revision));
        this.#metrics.cleanups.inc();
      } else {
        const { revision, phase } = step;
        // It takes over what is known of the servers, so that they never seem to vanish.
        const nodes =
          phase === "InProgress"
            ? (this.all.findLast(({ status }) => status?.pinned)?.status?.nodes ?? {})
            : (revision.status?.nodes ?? {});
        const findings =
          phase === "InProgress"
            ? (activeOf(this.all)?.status?.conditions ?? []).filter(({ type }) => type !== "Error")
            : [];
        const next = {
          ...blankStatus,
          ...revision.status,
          nodes,
          configPhase: phase,
          observedGeneration: revision.metadata.generation,
        };
        await this.write(revision, dated(revision.status, next, findings, Date.now()));
      }
    }
  }

  /** On condition that it is as it was read, so that a `Maintenance` written meanwhile is never overwritten. */
  async write(revision: Revision, status: RevisionStatus): Promise<void> {
    if (sameJson(status, revision.status)) return;
    const written = await replaceStatus(this.#context.client, revision, status);
    this.all = this.all.map((one) => (one === revision ? written : one));
  }

  async delete(revision: Revision): Promise<void> {
    await this.#context.client.delete(RedkeyConfig, revision.metadata, {
      preconditions: { uid: revision.metadata.uid },
    });
    this.all = this.all.filter((one) => one !== revision);
  }

  async #create(redkeySpec: RedkeySpec, sequence: number): Promise<void> {
    const { client } = this.#context;
    const { name, generation, uid } = this.#redkey.metadata;
    const spec = revisionSpecOf(redkeySpec, sequence);
    const metadataFor = (source: RevisionSpec): ReturnType<typeof metadataOf> => {
      const base = metadataOf(this.#redkey, source, `${name}-${sequence}`);
      return { ...base, annotations: { ...base.annotations, [generationAnnotation]: String(generation) } };
    };
    const metadata = metadataFor(spec);
    const creating = client.create(RedkeyConfig, { metadata, spec } as never).catch((error: unknown) => {
      if (!hasCode(error, 422)) throw error;
      // A label that no object can bear is reported by the revision, which must exist for that.
      const bare = metadataFor({ ...spec, labels: undefined, annotations: undefined });
      return client.create(RedkeyConfig, { metadata: bare, spec } as never);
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
    this.all = [...this.all, created as Revision];
  }
}
