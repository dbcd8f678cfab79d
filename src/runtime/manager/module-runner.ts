import { setMaxListeners } from "node:events";
import { aborted, Deadline, orAbort } from "../../kube/async/timing.ts";
import type { Client } from "../../kube/client/client.ts";
import { type Cache, ModuleCache } from "../controller/cache.ts";
import { ControllerRunner } from "../controller/runner.ts";
import type { Log } from "../log.ts";
import { staleCachesKey, staleCachesText } from "../metrics/stale-caches.ts";
import { EventRecorder } from "../status/events.ts";
import type { Webhook } from "../webhook/admission.ts";
import { LeaderElector, leaseName } from "./leader-election.ts";
import type { Module, ModuleSetup, Service } from "./module.ts";

export interface Election {
  readonly client: Client;
  readonly identity: string;
}

const syncCheckMs = 120_000;
const drainLimitMs = 30_000;

/** One module's life: fill its cache, wait for its Lease, run its controllers, drain, hand over. */
export class ModuleRunner {
  readonly webhooks: readonly Webhook[];
  readonly #name: string;
  readonly #setup: ModuleSetup;
  readonly #log: Log;
  readonly #cache: ModuleCache;
  readonly #events: EventRecorder;
  readonly #services: readonly Service[];
  readonly #election: { readonly candidate: LeaderElector; readonly identity: string } | undefined;
  readonly #abort = new AbortController();

  constructor(module: Module, shared: ModuleSetup, election: Election | undefined) {
    const { informers, metrics, namespace, scope } = shared;
    setMaxListeners(0, this.#abort.signal);
    this.#name = module.name;
    const log = shared.log.child({ module: module.name });
    const lease = { namespace, name: leaseName(module.name, scope) };
    this.#election = election && {
      ...election,
      candidate: new LeaderElector(election.client, lease, election.identity, log, () => ({
        [staleCachesKey]: staleCachesText(this.#cache.informers()),
      })),
    };
    const assertLeading = (): void => {
      this.#abort.signal.throwIfAborted();
      this.#election?.candidate.assertLeading();
    };
    const client = shared.client.with({ fieldManager: `keelson-${module.name}`, beforeWrite: assertLeading });
    this.#log = log;
    this.#setup = { ...shared, client, log };
    this.#cache = new ModuleCache(informers, scope);
    this.#events = new EventRecorder(client, log, `keelson-${module.name}`);

    const { controllers = [], services = [], webhooks = [] } = module.setUp(this.#setup);
    const [cache, events, abort] = [this.#cache, this.#events, this.#abort.signal];
    const dependencies = { client, cache, informers, events, metrics, log, assertLeading, abort };
    this.#services = [...controllers.map((controller) => new ControllerRunner(controller, dependencies)), ...services];
    if (module.followsCrds) informers.watchCrds();
    this.webhooks = webhooks;
    for (const watched of webhooks.flatMap(({ reads = [] }) => reads)) cache.subscribe(watched);
  }

  get cache(): Cache {
    return this.#cache;
  }

  /**
   * Resolves when the cache is full, or all that it lacks is a CRD. A large cluster may take any time, so it rejects only if
   * a kind cannot be read when another two minutes have passed.
   */
  async synced(stop: AbortSignal): Promise<void> {
    for (;;) {
      const deadline = new Deadline(stop, syncCheckMs, () => new Error("the cache is not full yet"));
      try {
        return await this.#cache.synced(deadline.signal, true);
      } catch {
        stop.throwIfAborted();
        const causes = new Set(this.#cache.syncErrors().map(({ message }) => message));
        if (causes.size > 0)
          throw new Error(`module ${this.#name} could not fill its cache in 2 minutes: ${[...causes].join("; ")}`);
        this.#log.info("still filling the cache");
      } finally {
        deadline.end();
      }
    }
  }

  /** Resolves once `stop` has aborted and the work has drained. Rejects at once if leadership is lost. */
  async run(stop: AbortSignal): Promise<void> {
    const renewing = new AbortController();
    const isCandidate = this.#election !== undefined && this.#services.length > 0;
    const gauge = isCandidate ? this.#setup.metrics.leader.labels(leaseName(this.#name, this.#setup.scope)) : undefined;
    try {
      gauge?.set(0);
      await this.#cache.synced(stop).catch(() => undefined);
      if (this.#services.length === 0 || !(await this.#acquireLease(stop))) return;
      gauge?.set(1);
      const renewals = this.#election?.candidate.keepRenewing(renewing.signal);
      const work = this.#work(stop);
      const drained = await (renewals === undefined ? work : Promise.race([work, renewals.then(() => false)]));
      renewing.abort();
      await renewals;
      // Whatever did not drain may still be writing, so its Lease is left to run out.
      if (drained) await this.#election?.candidate.release();
    } finally {
      gauge?.set(0);
      renewing.abort();
      this.#abort.abort(new Error(`module ${this.#name} has stopped`));
      for (const service of this.#services) void service.drain();
    }
  }

  async #acquireLease(stop: AbortSignal): Promise<boolean> {
    if (this.#election === undefined) return !stop.aborted;
    const { candidate, identity } = this.#election;
    this.#log.info("waiting for the Lease");
    const lease = await candidate.acquire(stop);
    if (lease === undefined) return false;
    if (stop.aborted) {
      await candidate.release();
      return false;
    }
    this.#log.info({ identity }, "leading");
    const { scope, namespace } = this.#setup;
    // The RBAC rule for Events is only required in the namespaces that the module watches.
    if (scope === "all" || scope.includes(namespace)) {
      this.#events.record(lease, { type: "Normal", reason: "LeaderElection", message: `${identity} became leader` });
    }
    return true;
  }

  /** Resolves to whether everything ended in time. */
  async #work(stop: AbortSignal): Promise<boolean> {
    for (const service of this.#services) service.start(this.#abort.signal);
    await aborted(stop);
    const deadline = new Deadline(this.#abort.signal, drainLimitMs, () => new Error("the drain timed out"));
    try {
      await orAbort(Promise.all(this.#services.map((service) => service.drain())), deadline.signal);
      await orAbort(this.#events.flush(), deadline.signal).catch(() => undefined);
      return true;
    } catch {
      if (!this.#abort.signal.aborted) this.#log.warn("some reconciles had not ended after 30 s");
      return false;
    } finally {
      deadline.end();
    }
  }
}
