import { messageOf } from "../../../formats/text.ts";
import { Semaphore } from "../../../kube/async/semaphore.ts";
import { hasCode } from "../../../kube/errors.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { originOf } from "../../../runtime/log.ts";
import type { ModuleSetup, Service } from "../../../runtime/manager/module.ts";
import type { ReconcileResult } from "../../../runtime/queue/result.ts";
import type { Workers } from "../../../runtime/queue/workers.ts";
import { targetKey, targetQueue } from "../../../runtime/targets/queue.ts";
import type { Schemas } from "../../../runtime/targets/schemas.ts";
import { sweepRecords } from "../act/revert/sweep.ts";
import type { Patch } from "../api/kind.ts";
import { SharedLists } from "../observe/shared-lists.ts";
import { Enforcement } from "./patch-runner.ts";
import type { Timing } from "./reconcile-target.ts";

/** The enforcements of all Patches, and the workers that they share. A key is a Patch's UID and one of its targets. */
export class Enforcer implements Service {
  readonly #setup: ModuleSetup;
  readonly #schemas: Schemas;
  readonly #timing: Timing;
  readonly #workers: Workers;
  readonly #lists = new SharedLists();
  readonly #byName = new Map<string, Enforcement>();
  readonly #byUid = new Map<string, Enforcement>();
  #resync: NodeJS.Timeout | undefined;
  #abort: AbortSignal | undefined;
  #sweeping: Promise<void> | undefined;

  constructor(setup: ModuleSetup, schemas: Schemas, timing: Timing) {
    // An admission has seconds, so its lookups do not queue behind those of Patches.
    this.#setup = { ...setup, client: setup.client.with({ largeLists: new Semaphore(1) }) };
    this.#schemas = schemas;
    this.#timing = timing;
    this.#workers = targetQueue({
      name: "patch-target",
      metrics: setup.metrics,
      backoff: { minMs: 1000, maxMs: 300_000 },
      work: async (uid, target, signal) => this.#byUid.get(uid)?.work(target, signal) ?? { do: "rest" },
      onError: (...args) => this.#failed(...args),
    });
  }

  start(abort: AbortSignal): void {
    this.#abort = abort;
    abort.addEventListener("abort", () => {
      for (const enforcement of this.#byUid.values()) enforcement.halt();
    });
    this.#resync = setInterval(() => {
      for (const enforcement of this.#byUid.values())
        for (const state of enforcement.targets.values()) enforcement.revisit(state, "routine");
      this.#sweep();
    }, this.#timing.resyncMs);
    this.#sweep();
    this.#workers.start(abort);
  }

  async drain(): Promise<void> {
    clearInterval(this.#resync);
    await Promise.all([this.#workers.drain(), this.#sweeping]);
  }

  of(patch: Patch, context: ReconcileContext): Enforcement {
    const { uid } = patch.metadata;
    const known = this.#byUid.get(uid);
    if (known !== undefined) return known;
    this.drop(patch.metadata);
    const enforcement = new Enforcement(patch, context, {
      setup: this.#setup,
      schemas: this.#schemas,
      lists: this.#lists,
      timing: this.#timing,
      enqueue: (target, priority) => this.#workers.add(targetKey(uid, target), priority),
      rivalPatches: (target) =>
        this.#fightersOver(target)
          .flatMap((other) => (other.uid === uid ? [] : [other.name]))
          .sort(),
    });
    this.#byName.set(enforcement.name, enforcement);
    this.#byUid.set(uid, enforcement);
    return enforcement;
  }

  /** Stops a Patch for good. Those that it fought with need not wait out their holds. */
  drop(ref: ObjectRef): void {
    const enforcement = this.#byName.get(keyOf(ref));
    if (enforcement === undefined) return;
    const fought = [...enforcement.targets.keys()].filter((target) => isFighting(enforcement, target));
    this.#byName.delete(enforcement.name);
    this.#byUid.delete(enforcement.uid);
    enforcement.halt();
    if (enforcement.owesRevert) this.#sweep();
    for (const target of fought) {
      for (const other of this.#fightersOver(target)) {
        const state = other.targets.get(target);
        state?.memories.clear();
        if (state !== undefined) other.revisit(state, "change");
      }
    }
  }

  #fightersOver(target: string): Enforcement[] {
    return [...this.#byUid.values()].filter((enforcement) => isFighting(enforcement, target));
  }

  #sweep(): void {
    const { client, namespace, scope, log } = this.#setup;
    this.#sweeping ??= sweepRecords(client.with({ signal: this.#abort }), namespace, scope)
      .catch((error: unknown) => {
        // An install that never reverts needs no right to Secrets.
        log[hasCode(error, 403) ? "debug" : "warn"]({ error: messageOf(error) }, "could not sweep revert records");
      })
      .finally(() => {
        this.#sweeping = undefined;
      });
  }

  #failed(uid: string, target: string, error: unknown): ReconcileResult {
    if (this.#abort?.aborted) return { do: "retry" };
    const names = { object: this.#byUid.get(uid)?.name, target };
    this.#setup.log.error({ ...names, ...originOf(error) }, "pass failed");
    return { do: "fail" };
  }
}

function isFighting({ targets }: Enforcement, target: string): boolean {
  const memories = [...(targets.get(target)?.memories.values() ?? [])];
  return memories.some(({ fight }) => fight !== undefined && (fight.holdMs > 0 || fight.writesMs.length > 1));
}
