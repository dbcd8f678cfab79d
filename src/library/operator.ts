import { isJsonObject } from "../formats/json.ts";
import type { OperatorSpec } from "../modules/pipelines/api/schema.ts";
import { Embedded } from "../modules/pipelines/host/embedded.ts";
import { type NamedSpec, operatorFrom } from "../modules/pipelines/spec/documents.ts";
import { wiringOf } from "../modules/pipelines/spec/parse.ts";
import { readyFor } from "../modules/pipelines/status/status.ts";
import { Views, viewGroup } from "../modules/pipelines/views/store.ts";
import type { ControllerStatus, JsonObject, Operator, OperatorOptions, View } from "./types.ts";
import { viewFacade } from "./view.ts";

export class LibraryOperator implements Operator {
  readonly name: string;
  readonly #views = new Views();
  readonly #embedded: Embedded;
  readonly #listeners = new Set<(error: Error) => void>();
  readonly #waiters = new Set<() => void>();
  #spec: OperatorSpec;
  #state: "new" | "running" | "stopped" = "new";
  #knownErrors = new Set<string>();
  #review: NodeJS.Immediate | undefined;

  constructor({ name, spec }: NamedSpec, { operators, ...options }: OperatorOptions) {
    this.name = options.name ?? name;
    this.#spec = spec;
    this.#embedded = new Embedded({
      ...options,
      name: this.name,
      views: this.#views,
      compile: { operators },
      onError: (message) => this.#tell(new Error(message)),
      onChange: () => {
        this.#review ??= setImmediate(() => this.#reviewStandings());
      },
    });
  }

  view(kind: string): View {
    const { controllers } = this.#spec;
    const group = viewGroup(this.name);
    const own = controllers
      .map((spec) => wiringOf(this.name, spec, controllers))
      .flatMap(({ viewsRead, viewsWritten }) => [...viewsWritten, ...viewsRead])
      .filter((place) => place.group === group);
    const place = own.find((one) => one.kind.toLowerCase() === kind.toLowerCase());
    if (place === undefined)
      throw new Error(
        `Operator ${this.name} has no view ${kind}; it has ${[...new Set(own.map((one) => one.kind))].join(", ") || "none"}`,
      );
    return viewFacade(this.#views.declare(group, place.kind), (error) => this.#tell(error));
  }

  onError(listener: (error: Error) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async add(document: JsonObject): Promise<void> {
    if (!isJsonObject(document)) throw new Error("give a bare spec with controllers");
    const before = this.#spec;
    const { controllers } = operatorFrom(structuredClone(document), "add", this.name).spec;
    const taken = controllers.find(({ name }) => before.controllers.some((other) => other.name === name));
    if (taken !== undefined) throw new Error(`Operator ${this.name} already has a controller ${taken.name}`);
    this.#spec = { ...before, controllers: [...before.controllers, ...controllers] };
    if (this.#state !== "running") return;
    await this.#run().catch(async (error: unknown) => {
      this.#spec = before;
      await this.#run();
      throw error;
    });
  }

  async start(): Promise<void> {
    if (this.#state !== "new") throw new Error(`Operator ${this.name} has been started before`);
    this.#state = "running";
    await this.#run().catch(async (error: unknown) => {
      await this.stop();
      throw error;
    });
  }

  status(): ControllerStatus[] {
    return this.#embedded.standings().map(({ name, trouble, errors, waiting }) => {
      const { reason, message } = readyFor(trouble, waiting);
      return { name, message, reason: reason as ControllerStatus["reason"], lastErrors: errors };
    });
  }

  async stop(): Promise<void> {
    this.#state = "stopped";
    await this.#embedded.stop();
    this.#reviewStandings();
  }

  async #run(): Promise<void> {
    await this.#embedded.run(this.#spec);
    while (this.#embedded.standings().some(({ trouble }) => trouble?.is === "syncing"))
      await new Promise<void>((resolve) => this.#waiters.add(resolve));
    const invalid = this.#embedded.host.flows.find(({ isInvalid }) => isInvalid);
    if (invalid !== undefined) throw new Error(invalid.trouble?.message);
  }

  #reviewStandings(): void {
    this.#review = undefined;
    const errors = new Set(this.#embedded.standings().flatMap((standing) => standing.errors));
    for (const message of errors) if (!this.#knownErrors.has(message)) this.#tell(new Error(message));
    this.#knownErrors = errors;
    for (const resolve of this.#waiters) resolve();
    this.#waiters.clear();
  }

  /** On a turn of its own, so that a listener that throws breaks only its own program. */
  #tell(error: Error): void {
    for (const listener of this.#listeners) queueMicrotask(() => listener(error));
  }
}
