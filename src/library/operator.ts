import { isJsonObject } from "../formats/json.ts";
import {
  EmbeddedOperator,
  type NamedSpec,
  type OperatorSpec,
  operatorFrom,
  readyFor,
} from "../modules/pipelines/library.ts";
import type { ControllerStatus, JsonObject, Operator, OperatorOptions, View } from "./types.ts";
import { viewFacade } from "./view.ts";

export class LibraryOperator implements Operator {
  readonly name: string;
  readonly #embedded: EmbeddedOperator;
  readonly #listeners = new Set<(error: Error) => void>();
  readonly #waiters = new Set<() => void>();
  #spec: OperatorSpec;
  #state: "new" | "running" | "stopped" = "new";
  #knownErrors = new Set<string>();
  #review: NodeJS.Immediate | undefined;

  constructor({ name, spec }: NamedSpec, { operators, ...options }: OperatorOptions) {
    this.name = options.name ?? name;
    this.#spec = spec;
    this.#embedded = new EmbeddedOperator({
      ...options,
      name: this.name,
      compile: { operators },
      onError: (message) => this.#notify(new Error(message)),
      onChange: () => {
        this.#review ??= setImmediate(() => this.#reportChanges());
      },
    });
  }

  view(kind: string): View {
    return viewFacade(this.#embedded.view(kind, this.#spec), (error) => this.#notify(error));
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
    return this.#embedded.controllerStates().map(({ name, notReady, errors, waiting }) => {
      const { reason, message } = readyFor(notReady, waiting);
      return { name, message, reason: reason as ControllerStatus["reason"], lastErrors: errors };
    });
  }

  async stop(): Promise<void> {
    this.#state = "stopped";
    await this.#embedded.stop();
    this.#reportChanges();
  }

  async #run(): Promise<void> {
    await this.#embedded.run(this.#spec);
    while (this.#embedded.controllerStates().some(({ notReady }) => notReady?.is === "syncing"))
      await new Promise<void>((resolve) => this.#waiters.add(resolve));
    const invalid = this.#embedded.host.controllers.find(({ isInvalid }) => isInvalid);
    if (invalid !== undefined) throw new Error(invalid.notReady?.message);
  }

  #reportChanges(): void {
    this.#review = undefined;
    const errors = new Set(this.#embedded.controllerStates().flatMap((state) => state.errors));
    for (const message of errors) if (!this.#knownErrors.has(message)) this.#notify(new Error(message));
    this.#knownErrors = errors;
    for (const resolve of this.#waiters) resolve();
    this.#waiters.clear();
  }

  /** Calls listeners in a microtask, so that one that throws cannot interrupt a reconcile. */
  #notify(error: Error): void {
    for (const listener of this.#listeners) queueMicrotask(() => listener(error));
  }
}
