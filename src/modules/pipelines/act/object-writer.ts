/** Observe, decide and act for one native object. Both `ObjectReconciler` and `keelson pipeline prune` use it. */

import { describePath } from "../../../formats/field-path.ts";
import type { MergeSchema } from "../../../formats/patch/schema.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { hasCode } from "../../../kube/errors.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import { isNewOriginal, managersOf } from "../../../runtime/target-writes/field-managers.ts";
import { SchemaMissingError } from "../api/errors.ts";
import type { LiveObject } from "../api/objects.ts";
import { readAnnotation } from "../api/ownership-annotation.ts";
import { type Cluster, fieldManager } from "../cluster/cluster.ts";
import { isInCycle, isRunaway, withAncestors } from "../decide/creation-cycles.ts";
import { decideObject, type Intent, type Observed, refuseConflict } from "../decide/object.ts";
import type { Plan, Rules } from "../decide/plan.ts";
import { droppedFields } from "../decide/server-changes.ts";
import type { TargetConfig } from "../spec/parse.ts";
import { OwnershipStore } from "./ownership-store.ts";
import { recreate } from "./recreate.ts";
import type { WriteContext } from "./requests.ts";
import { applyPlan } from "./write.ts";

export interface ObjectWriterOptions {
  readonly cluster: Cluster;
  readonly resource: FoundResource;
  readonly config: Pick<TargetConfig, "recreate" | "retain">;
  readonly operator: string;
  readonly ownerKey: string;
  readonly rules: Rules;
  /** The owner keys of the Operator's removed controllers. For a removed controller, those of the present ones. */
  readonly relatedOwners: () => readonly string[];
  /** Whether the controller with this owner key is running. */
  readonly isRunning: (ownerKey: string) => boolean;
}

/** The state of an object after its plan has been applied. */
export type Outcome =
  | { readonly is: "in-step" | "orphaned" | "waiting" | "someone-else's" | "runaway" | "deleted-to-be-recreated" }
  | { readonly is: "dropped" | "contested"; readonly fields: readonly string[] };

export class ObjectWriter {
  readonly ownerships: OwnershipStore;
  readonly #options: ObjectWriterOptions;
  /** The keys of the objects that have this controller among their ancestors more than once. */
  readonly #inCycle = new Set<string>();
  #schema: MergeSchema | undefined;

  constructor(options: ObjectWriterOptions) {
    this.#options = options;
    this.ownerships = this.#ownershipsOf(options.ownerKey);
  }

  rulesFor(live: LiveObject | undefined): Rules {
    const rules = { ...this.#options.rules, schema: this.#schema };
    if (live === undefined) return rules;
    const writerOf: Rules["writerOf"] = (path) => {
      const managers = managersOf(live, path);
      if (managers === undefined || managers.length === 0) return managers && "nobody";
      return managers.every((manager) => manager === fieldManager) ? "pipelines" : "other";
    };
    return { ...rules, writerOf, isNewOriginal: (...args) => isNewOriginal(live, ...args) };
  }

  /** The kind's schema is fetched only if `hasLists`: it is needed only for the merge keys of lists. */
  async observe(live: LiveObject | undefined, hasLists: boolean): Promise<Observed> {
    const { cluster, resource, relatedOwners, ownerKey } = this.#options;
    if (hasLists && this.#schema === undefined) {
      this.#schema = (await cluster.schema(resource))?.root;
      if (this.#schema === undefined)
        throw new SchemaMissingError("the cluster publishes no schema, which says how its lists merge");
    }
    if (live === undefined) return { live, ownership: undefined, relatedOwners: [] };
    this.ownerships.beginReconcile(live);
    const others = relatedOwners().filter((key) => readAnnotation(live, key) !== undefined);
    const found = await Promise.all(others.map((key) => this.#ownershipsOf(key).read(live)));
    const ownership = await this.ownerships.read(live);
    const missedReply = ownership?.created && readAnnotation(live, ownerKey)?.uid === undefined;
    return { live, ownership, missedReply, relatedOwners: found.filter((one) => one !== undefined) };
  }

  /** `sources` gives the source objects of the object's rows. */
  decide(ref: ObjectRef, observed: Observed, intent: Intent, sources: () => Iterable<LiveObject>): Plan {
    const { resource, ownerKey, isRunning } = this.#options;
    const plan = decideObject(observed, intent, this.rulesFor(observed.live));
    if (plan.do === "create") return withAncestors(plan, { kind: resource.kind, metadata: ref }, ownerKey, sources());
    return refuseConflict(plan, observed, (key) => key !== ownerKey && isRunning(key));
  }

  async act(
    ref: ObjectRef,
    plan: Plan,
    { live, ownership: before }: Observed,
    { wanted, mayCreate = true }: Intent,
    hooks: Pick<WriteContext, "beforeWrite" | "afterWrite">,
  ): Promise<Outcome> {
    const { cluster, resource, config, ownerKey } = this.#options;
    const key = keyOf(ref);
    const ancestors = "ownership" in plan ? plan.ownership?.ancestors : undefined;
    this.#inCycle.delete(key);
    if (plan.do === "create" && isRunaway(ancestors, ownerKey, this.#inCycle.size)) return { is: "runaway" };
    if (isInCycle(ancestors, ownerKey)) this.#inCycle.add(key);

    const rules = this.rulesFor(live);
    const { ownerships } = this;
    const context = { ...hooks, cluster, resource, ownerships, rules, ref, live, ownership: before, wanted };
    const result = await applyPlan(plan, context).catch(async (error: unknown) => {
      if (!hasCode(error, 422) || plan.do !== "keep" || plan.ownership === undefined) throw error;
      await recreate({ error, object: plan.object, ownership: plan.ownership, mayCreate }, config, context);
    });
    if (plan.do !== "refuse" || before === undefined) await ownerships.endReconcile(key, result?.object);
    if (result === undefined) return { is: "deleted-to-be-recreated" };
    if (plan.do === "refuse" && plan.contested) return { is: "contested", fields: [describePath(plan.contested)] };
    if (plan.do === "wait" || plan.do === "refuse") return { is: plan.do === "wait" ? "waiting" : "someone-else's" };
    const { object, ownership } = result;
    if (ownership?.orphaned || (plan.do === "nothing" && plan.isOrphan)) return { is: "orphaned" };
    const dropped = ownership && object && wanted ? droppedFields(ownership, wanted, object, rules) : [];
    if (dropped.length === 0) return { is: "in-step" };
    return { is: "dropped", fields: dropped.map((path) => describePath(path)) };
  }

  #ownershipsOf(ownerKey: string): OwnershipStore {
    const { cluster, operator } = this.#options;
    return new OwnershipStore(ownerKey, cluster.records(operator, ownerKey));
  }
}
