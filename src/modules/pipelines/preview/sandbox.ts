/** A simulation over objects in memory, for tests and explanations that have no cluster. */

import { valueAt } from "../../../formats/field-path.ts";
import { type JsonObject, mapAt } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import { KnownKinds } from "../../../kube/objects/known-kinds.ts";
import { groupOf, keyOf } from "../../../kube/objects/object.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/objects/secrets.ts";
import type { LiveObject } from "../api/objects.ts";
import { MemoryCluster } from "../cluster/memory-cluster.ts";
import { withoutOwnership } from "../decide/fields/ownership-metadata.ts";
import type { NamedSpec } from "../spec/documents.ts";
import type { ControllerState } from "../status/status.ts";
import { operatorOfGroup, type View, type ViewObject, viewGroup, viewKey } from "../views/store.ts";
import { Simulation } from "./simulation.ts";

const startMs = Date.parse("2030-01-01T00:00:00Z");

export class Sandbox extends Simulation {
  readonly cluster: MemoryCluster;
  readonly #operators: readonly NamedSpec[];
  /** What was last applied to each object, so that applying again keeps what controllers have added. */
  readonly #applied = new Map<string, JsonObject>();

  private constructor(operators: readonly NamedSpec[], crds: readonly JsonObject[]) {
    const cluster = new MemoryCluster(new KnownKinds(crds), (object) => {
      const { resourceVersion: _, ...metadata } = withoutOwnership(object).metadata as JsonObject;
      return { ...object, metadata };
    });
    super(
      operators.map(({ name, spec }) => ({ name, digestKey: name, controllers: spec.controllers })),
      { startMs, scope: "all", clusterFor: () => cluster },
    );
    this.#operators = operators;
    this.cluster = cluster;
  }

  static async start(operators: readonly NamedSpec[], crds: readonly JsonObject[]): Promise<Sandbox> {
    const sandbox = new Sandbox(operators, crds);
    await sandbox.settle();
    return sandbox;
  }

  controllerStates(): ControllerState[] {
    return this.#operators.flatMap(({ name }) => this.host.controllerStates(name));
  }

  /** As `kubectl apply` does. An object with no `apiVersion` is of a view of the first Operator. */
  async apply(object: JsonObject): Promise<void> {
    const view = this.#viewOf(object);
    if (view !== undefined) return void view.put(object as ViewObject, "outside");
    const placed = await this.#placed(isSecret(object) ? withStringDataEncoded(object) : object);
    const key = `${placed.kind} ${keyOf(placed.metadata)}`;
    const live = await this.cluster.get(placed, placed.metadata);
    const before = this.#applied.get(key) ?? {};
    // kubectl always sends an annotation of its own, so it removes annotations one by one and keeps those of others.
    const hasOthers = Object.keys(live?.metadata.annotations ?? {}).some(
      (name) => valueAt(before, ["metadata", "annotations", name]) === undefined,
    );
    const sent = hasOthers ? applyMergePatch(placed, { metadata: { annotations: {} } }) : placed;
    const dropped = live && applyMergePatch(live, mergePatchBetween(before, sent as JsonObject));
    this.#applied.set(key, placed);
    this.cluster.put(dropped ? (applyMergePatch(dropped, placed) as LiveObject) : placed);
  }

  /** Resolves to whether there was one. */
  async delete(object: JsonObject): Promise<boolean> {
    const [view, found] = [this.#viewOf(object), await this.find(object)];
    if (found !== undefined && view !== undefined) view.delete(viewKey((found as ViewObject).metadata), "outside");
    else if (found !== undefined) this.cluster.remove(found as LiveObject);
    return found !== undefined;
  }

  /** The object of the same kind, namespace and name. */
  async find(object: JsonObject): Promise<JsonObject | undefined> {
    const view = this.#viewOf(object);
    if (view !== undefined) return view.entries.get(viewKey((object as ViewObject).metadata))?.object;
    const placed = await this.#placed(object);
    const found = await this.cluster.get(placed, placed.metadata);
    return found && withoutOwnership(found);
  }

  /** All objects of the same kind. */
  list(object: JsonObject): JsonObject[] {
    const view = this.#viewOf(object);
    return view
      ? [...view.entries.values()].map((entry) => entry.object)
      : this.cluster.all(object as LiveObject).map(withoutOwnership);
  }

  #viewOf({ apiVersion, kind }: JsonObject): View | undefined {
    const group =
      apiVersion === undefined
        ? viewGroup(this.#operators[0]?.name ?? "")
        : groupOf({ apiVersion: String(apiVersion) });
    if (operatorOfGroup(group) === undefined) return undefined;
    const view = this.views.find(group, String(kind));
    if (view === undefined)
      throw new Error(`no controller uses a view ${kind} in ${group}; a native object needs an apiVersion`);
    return view;
  }

  async #placed(object: JsonObject): Promise<LiveObject> {
    const { namespaced } = await this.cluster.search(groupOf(object as LiveObject), undefined, String(object.kind));
    const { namespace, ...rest } = mapAt(object, "metadata");
    const metadata = { ...rest, ...(namespaced && { namespace: namespace || "default" }) };
    return { ...object, metadata } as unknown as LiveObject;
  }
}
