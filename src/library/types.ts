/** The types of `keelson/pipelines`. This file imports nothing, because it is shipped as the declarations. */

/** An integer beyond 2^53 is a `bigint`. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;
export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

export interface ObjectRef {
  readonly name: string;
  readonly namespace?: string;
}

/** Those that a view hands out are shared with the pipelines, and frozen. */
export interface ViewObject extends JsonObject {
  readonly metadata: JsonObject & ObjectRef;
}

export type ViewEvent =
  | { readonly type: "added" | "deleted"; readonly object: ViewObject }
  | { readonly type: "updated"; readonly object: ViewObject; readonly previous: ViewObject };

export interface View {
  get(ref: ObjectRef): ViewObject | undefined;
  list(): ViewObject[];
  /** Creates or replaces an object. In a view that a controller writes, that is drift, and is undone. */
  put(object: ViewObject): void;
  /** Returns whether there was one. */
  delete(ref: ObjectRef): boolean;
  /** Tells of the objects there now, then of each change, in order. Returns the function that ends that. */
  subscribe(listener: (event: ViewEvent) => void): () => void;
}

export interface ControllerStatus {
  readonly name: string;
  readonly reason: "Ready" | "NotReady" | "ReconciliationFailed";
  readonly message: string;
  readonly lastErrors: readonly string[];
}

export interface OperatorOptions {
  /** By default the Operator's own, or for a bare spec that of its file. It marks the objects that it writes. */
  readonly name?: string;
  /** As kubectl's flags. A cluster is needed only for native kinds. */
  readonly kubeconfig?: string;
  readonly context?: string;
  /** Where it keeps original values, and the key for its digests, in Secrets. By default that of the context. */
  readonly namespace?: string;
  /** Pure functions by name, such as `@slug`. Each gets its evaluated argument. A built-in name is refused. */
  readonly operators?: Readonly<Record<string, (argument: Json) => Json>>;
}

export interface Operator {
  readonly name: string;
  /** One of its own views, which some controller must name. It may be used before `start`. */
  view(kind: string): View;
  /** Is told once of each new error of a controller, a row, a write or a subscriber. Returns the function that ends that. */
  onError(listener: (error: Error) => void): () => void;
  /** Adds the controllers of a bare spec, before or after `start`. */
  add(spec: JsonObject): Promise<void>;
  /**
   * Resolves when every controller has made its first writes, or has met an obstacle that it will keep retrying.
   * Rejects, and stops, if a controller does not compile or no cluster is configured.
   */
  start(): Promise<void>;
  status(): ControllerStatus[];
  /** Finishes the writes under way, and leaves native objects as they are. It cannot be started again. */
  stop(): Promise<void>;
}

/** From a YAML or JSON file with one Operator, or one bare `{controllers}` spec. */
export type LoadOperator = (path: string, options?: OperatorOptions) => Promise<Operator>;
/** From the same as an object. */
export type CreateOperator = (document: JsonObject, options?: OperatorOptions) => Operator;
