/** Reads, decides and writes one native object at a time. `ObjectReconciler` says which, and when. */

import { describePath } from "../../../formats/field-path.ts";
import type { MergeSchema } from "../../../formats/patch/schema.ts";
import type { FoundResource } from "../../../kube/client/discovery.ts";
import { hasCode } from "../../../kube/errors.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import { isNewOriginal, managersOf } from "../../../runtime/targets/field-managers.ts";
import { markOn, marksOn } from "../api/ownership-annotation.ts";
import { type Cluster, fieldManager, type Stored } from "../cluster/cluster.ts";
import { ancestorsOf, isInCycle, isRunaway } from "../decide/creation-cycles.ts";
import { decideObject, fieldOfRival, type Intent, type Observed } from "../decide/object.ts";
import type { Plan, Rules } from "../decide/plan.ts";
import { droppedFields } from "../decide/server-changes.ts";
import type { TargetWiring } from "../spec/parse.ts";
import { Claims } from "./ownership-store.ts";
import { recreate } from "./recreate.ts";
import { carryOut, manifestOf, type Writing } from "./write.ts";

export interface ObjectWriterOptions {
  readonly cluster: Cluster;
  readonly resource: FoundResource;
  readonly wiring: Pick<TargetWiring, "recreate" | "retain">;
  readonly operator: string;
  readonly markKey: string;
  readonly rules: Rules;
  /** The marks of the Operator's removed controllers; or, for one of these, those of its present ones. */
  readonly relatives: () => readonly string[];
  /** Whether a mark is that of a controller that is running. */
  readonly isRunning: (markKey: string) => boolean;
}

/** How an object stands once its plan has been carried out. */
export type Outcome =
  | { readonly is: "in-step" | "orphaned" | "waiting" | "someone-else's" | "runaway" | "deleted-to-be-recreated" }
  | { readonly is: "dropped" | "contested"; readonly fields: readonly string[] };

export class SchemaMissing extends Error {}

export class ObjectWriter {
  readonly claims: Claims;
  readonly #options: ObjectWriterOptions;
  /** The keys of the objects that descend from this controller's own more than once. */
  readonly #inCycle = new Set<string>();
  #schema: MergeSchema | undefined;

  constructor(options: ObjectWriterOptions) {
    this.#options = options;
    this.claims = this.#claimsOf(options.markKey);
  }

  rulesFor(live: Stored | undefined): Rules {
    const rules = { ...this.#options.rules, schema: this.#schema };
    if (live === undefined) return rules;
    const writerOf: Rules["writerOf"] = (path) => {
      const managers = managersOf(live, path);
      if (managers === undefined || managers.length === 0) return managers && "nobody";
      return managers.every((manager) => manager === fieldManager) ? "pipelines" : "other";
    };
    return { ...rules, writerOf, isNewOriginal: (...args) => isNewOriginal(live, ...args) };
  }

  /** `hasLists` says whether a row has any. Only then is the kind's schema needed. */
  async observe(live: Stored | undefined, hasLists: boolean): Promise<Observed> {
    const { cluster, resource, relatives, markKey } = this.#options;
    if (hasLists && this.#schema === undefined) {
      this.#schema = (await cluster.schema(resource))?.root;
      if (this.#schema === undefined)
        throw new SchemaMissing("the cluster publishes no schema, which says how its lists merge");
    }
    if (live === undefined) return { live, claim: undefined, relatives: [] };
    this.claims.resume(live);
    const others = relatives().filter((key) => markOn(live, key) !== undefined);
    const found = await Promise.all(others.map((key) => this.#claimsOf(key).read(live)));
    const claim = await this.claims.read(live);
    const missedReply = claim?.created && markOn(live, markKey)?.uid === undefined;
    return { live, claim, missedReply, relatives: found.filter((one) => one !== undefined) };
  }

  /** `sources` are the objects that its rows come from. */
  decide(ref: ObjectRef, observed: Observed, intent: Intent, sources: () => Iterable<Stored>): Plan {
    const { resource, markKey, isRunning } = this.#options;
    const plan = decideObject(observed, intent, this.rulesFor(observed.live));
    if (plan.do === "keep" && observed.live && plan.claim?.leaves.some(({ original }) => original !== undefined)) {
      const rivals = marksOn(observed.live).filter(({ key }) => key !== markKey && isRunning(key));
      const contested = fieldOfRival(
        plan.claim,
        observed.claim,
        rivals.map(({ mark }) => mark),
      );
      if (contested !== undefined) return { do: "refuse", contested };
    }
    if (plan.do !== "create") return plan;
    const ancestors = ancestorsOf(manifestOf({}, resource, ref), markKey, sources());
    return { ...plan, claim: { ...plan.claim, ancestors } };
  }

  async act(
    ref: ObjectRef,
    plan: Plan,
    { live, claim: before }: Observed,
    { wanted, mayCreate = true }: Intent,
    hooks: Pick<Writing, "beforeWrite" | "afterWrite">,
  ): Promise<Outcome> {
    const { cluster, resource, wiring, markKey } = this.#options;
    const key = keyOf(ref);
    const ancestors = "claim" in plan ? plan.claim?.ancestors : undefined;
    this.#inCycle.delete(key);
    if (plan.do === "create" && isRunaway(ancestors, markKey, this.#inCycle.size)) return { is: "runaway" };
    if (isInCycle(ancestors, markKey)) this.#inCycle.add(key);

    const rules = this.rulesFor(live);
    const writing = { ...hooks, cluster, resource, claims: this.claims, rules, ref, live, claim: before, wanted };
    const result = await carryOut(plan, writing).catch(async (error: unknown) => {
      if (!hasCode(error, 422) || plan.do !== "keep" || plan.claim === undefined) throw error;
      await recreate({ error, object: plan.object, claim: plan.claim, mayCreate }, wiring, writing);
    });
    if (plan.do !== "refuse" || before === undefined) await this.claims.settle(key, result?.object);
    if (result === undefined) return { is: "deleted-to-be-recreated" };
    if (plan.do === "refuse" && plan.contested) return { is: "contested", fields: [describePath(plan.contested)] };
    if (plan.do === "wait" || plan.do === "refuse") return { is: plan.do === "wait" ? "waiting" : "someone-else's" };
    const { object, claim } = result;
    if (claim?.orphaned || (plan.do === "nothing" && plan.isOrphan)) return { is: "orphaned" };
    const dropped = claim && object && wanted ? droppedFields(claim, wanted, object, rules) : [];
    if (dropped.length === 0) return { is: "in-step" };
    return { is: "dropped", fields: dropped.map((path) => describePath(path)) };
  }

  #claimsOf(markKey: string): Claims {
    const { cluster, operator } = this.#options;
    return new Claims(markKey, cluster.records(operator, markKey));
  }
}
