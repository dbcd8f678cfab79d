/** The real host, engine and targets, over objects in memory, with a clock that moves only when it is told to. */

import { setImmediate as nextTurn } from "node:timers/promises";
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import { KnownKinds } from "../../../kube/known-kinds.ts";
import { groupOf, keyOf } from "../../../kube/objects.ts";
import { isSecret, withStringDataEncoded } from "../../../kube/secrets.ts";
import { createLog } from "../../../runtime/log.ts";
import { splitTargetKey } from "../../../runtime/targets/queue.ts";
import type { NamedSpec } from "../api/documents.ts";
import { withoutMarks } from "../api/ownership.ts";
import type { Stored } from "../cluster.ts";
import type { Clock } from "../host/clock.ts";
import { Host } from "../host/host.ts";
import type { ControllerStanding } from "../status/standing.ts";
import { operatorOfGroup, type View, type ViewObject, Views, viewGroup, viewKey } from "../views/views.ts";
import { MemoryCluster } from "./memory-cluster.ts";

const startMs = Date.parse("2030-01-01T00:00:00Z");
/** A conflict is over at the next try. Anything else is not worth waiting for, as nothing here mends itself. */
const maxRetries = 5;
const nothing = (): void => undefined;

export class Sandbox {
  readonly cluster: MemoryCluster;
  host: Host;
  readonly #operators: readonly NamedSpec[];
  readonly #queue = new Set<string>();
  readonly #timers = new Set<{ readonly atMs: number; readonly call: () => void }>();
  /** What was last applied to each object, so that applying again keeps what controllers have added. */
  readonly #applied = new Map<string, JsonObject>();
  #views = new Views();
  #nowMs = startMs;
  #seed = 1;

  private constructor(operators: readonly NamedSpec[], crds: readonly JsonObject[]) {
    this.#operators = operators;
    this.cluster = new MemoryCluster(new KnownKinds(crds), (object) => {
      const { resourceVersion: _, ...metadata } = withoutMarks(object).metadata as JsonObject;
      return { ...object, metadata };
    });
    this.host = this.#newHost();
  }

  static async start(operators: readonly NamedSpec[], crds: readonly JsonObject[]): Promise<Sandbox> {
    const sandbox = new Sandbox(operators, crds);
    await sandbox.settle();
    return sandbox;
  }

  standings(): (ControllerStanding & { readonly operator: string })[] {
    return this.#operators.flatMap(({ name }) => this.host.standings(name).map((one) => ({ ...one, operator: name })));
  }

  /** As `kubectl apply` does. An object with no `apiVersion` is of a view of the first Operator. */
  async apply(object: JsonObject): Promise<void> {
    const view = this.#viewOf(object);
    if (view !== undefined) return void view.put(object as ViewObject, "outside");
    const placed = await this.#placed(isSecret(object) ? withStringDataEncoded(object) : object);
    const key = `${placed.kind} ${keyOf(placed.metadata)}`;
    const live = await this.cluster.get(placed, placed.metadata);
    const dropped = live && applyMergePatch(live, mergePatchBetween(this.#applied.get(key) ?? {}, placed));
    this.#applied.set(key, placed);
    this.cluster.put(dropped ? (applyMergePatch(dropped, placed) as Stored) : placed);
  }

  /** Resolves to whether there was one. */
  async delete(object: JsonObject): Promise<boolean> {
    const [view, found] = [this.#viewOf(object), await this.find(object)];
    if (found !== undefined && view !== undefined) view.delete(viewKey((found as ViewObject).metadata), "outside");
    else if (found !== undefined) this.cluster.remove(found as Stored);
    return found !== undefined;
  }

  /** The object of the same kind, namespace and name. */
  async find(object: JsonObject): Promise<JsonObject | undefined> {
    const view = this.#viewOf(object);
    if (view !== undefined) return view.entries.get(viewKey((object as ViewObject).metadata))?.object;
    const placed = await this.#placed(object);
    const found = await this.cluster.get(placed, placed.metadata);
    return found && withoutMarks(found);
  }

  /** All objects of the same kind. */
  list(object: JsonObject): JsonObject[] {
    const view = this.#viewOf(object);
    return view
      ? [...view.entries.values()].map((entry) => entry.object)
      : this.cluster.all(object as Stored).map(withoutMarks);
  }

  /** Views, and all else in memory, are lost. `meanwhile` changes objects while nothing runs. */
  async restart(meanwhile?: () => Promise<void>): Promise<void> {
    this.close();
    await meanwhile?.();
    this.#views = new Views();
    this.host = this.#newHost();
  }

  async advance(durationMs: number): Promise<void> {
    const untilMs = this.#nowMs + durationMs;
    for (let fired = 0; ; fired += 1) {
      await this.settle();
      const [timer] = [...this.#timers].sort((left, right) => left.atMs - right.atMs);
      if (timer === undefined || timer.atMs > untilMs) break;
      if (fired >= 10_000) throw new Error("over 10,000 timers fall due in that time; advance by less");
      this.#timers.delete(timer);
      this.#nowMs = timer.atMs;
      timer.call();
    }
    this.#nowMs = untilMs;
  }

  /** Resolves when nothing is left to do but wait. */
  async settle(): Promise<void> {
    const retries = new Map<string, number>();
    do {
      await nextTurn();
      await this.host.batches.idle();
      for (const key of [...this.#queue]) {
        this.#queue.delete(key);
        const next = await this.host.work(...splitTargetKey(key));
        if (next.do === "runAgain") this.#after(next.afterMs, () => this.#queue.add(key));
        retries.set(key, next.do === "retry" ? (retries.get(key) ?? 0) + 1 : 0);
        if (next.do === "retry" && (retries.get(key) ?? 0) <= maxRetries) this.#queue.add(key);
      }
    } while (this.#queue.size > 0 || !this.host.batches.isIdle || this.host.flows.some(({ isLinking }) => isLinking));
  }

  close(): void {
    this.host.close();
    this.#queue.clear();
    this.#timers.clear();
  }

  #after(delayMs: number, call: () => void): () => void {
    const timer = { atMs: this.#nowMs + delayMs, call };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  #newHost(): Host {
    const random = (): number => {
      this.#seed = (this.#seed * 48271) % 2147483647;
      return this.#seed / 2147483647;
    };
    const clock: Clock = {
      random,
      nowMs: () => this.#nowMs,
      elapsedMs: () => this.#nowMs,
      after: (...args) => this.#after(...args),
    };
    const host = new Host({
      clock,
      views: this.#views,
      scope: "all",
      log: createLog("error"),
      clusterFor: () => this.cluster,
      meters: () => ({
        ran: nothing,
        holdsMore: nothing,
        wrote: nothing,
        skipped: nothing,
        failed: nothing,
        remove: nothing,
      }),
      enqueue: (key) => this.#queue.add(key),
    });
    for (const { name, spec } of this.#operators) {
      // No time passes between steps, so a retraction that waited would never be seen.
      const atOnce = <T>(target: T): T => target && { ...target, retractDelay: "0" };
      const controllers = spec.controllers.map((one) => ({
        ...one,
        target: atOnce(one.target),
        targets: one.targets?.map(atOnce),
      }));
      host.set({ name, digestKey: name, controllers, onChange: nothing, notify: nothing });
    }
    return host;
  }

  #viewOf({ apiVersion, kind }: JsonObject): View | undefined {
    const group =
      apiVersion === undefined
        ? viewGroup(this.#operators[0]?.name ?? "")
        : groupOf({ apiVersion: String(apiVersion) });
    if (operatorOfGroup(group) === undefined) return undefined;
    const view = this.#views.find(group, String(kind));
    if (view === undefined)
      throw new Error(`no controller uses a view ${kind} in ${group}; a native object needs an apiVersion`);
    return view;
  }

  async #placed(object: JsonObject): Promise<Stored> {
    const { namespaced } = await this.cluster.search(groupOf(object as Stored), undefined, String(object.kind));
    const { namespace, ...metadata } = isJsonObject(object.metadata) ? object.metadata : ({} as JsonObject);
    return {
      ...object,
      metadata: { ...metadata, ...(namespaced && { namespace: namespace || "default" }) },
    } as unknown as Stored;
  }
}
