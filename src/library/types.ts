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

/** An object of a view. Objects that a view returns are frozen, because the pipelines share them. */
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
  /** Returns whether the object existed. */
  delete(ref: ObjectRef): boolean;
  /** Reports each existing object as added, and then each change in order. Returns a function that unsubscribes. */
  subscribe(listener: (event: ViewEvent) => void): () => void;
}

export interface ControllerStatus {
  readonly name: string;
  readonly reason: "Ready" | "NotReady" | "ReconciliationFailed";
  readonly message: string;
  readonly lastErrors: readonly string[];
}

export interface OperatorOptions {
  /** Identifies the objects that it writes. Defaults to the Operator's name, or the file's name for a bare spec. */
  readonly name?: string;
  /** As kubectl's flags. Only native kinds need a cluster. */
  readonly kubeconfig?: string;
  readonly context?: string;
  /** The namespace of the Secrets that hold original values and the digest key. Defaults to the context's. */
  readonly namespace?: string;
  /** Pure functions by name, such as `@slug`. Each gets its evaluated argument. A built-in name is refused. */
  readonly operators?: Readonly<Record<string, (argument: Json) => Json>>;
}

export interface Operator {
  readonly name: string;
  /** A view of this Operator. A controller must name it. It can be used before `start`. */
  view(kind: string): View;
  /** Reports each new error of a controller, row, write or subscriber once. Returns a function that unsubscribes. */
  onError(listener: (error: Error) => void): () => void;
  /** Adds the controllers of a bare spec, before or after `start`. */
  add(spec: JsonObject): Promise<void>;
  /**
   * Resolves when every controller has made its first writes, or has hit an error that it will keep retrying. Stops and
   * rejects if a controller does not compile, or if a needed cluster is not configured.
   */
  start(): Promise<void>;
  status(): ControllerStatus[];
  /** Finishes the writes under way, and leaves native objects as they are. It cannot be started again. */
  stop(): Promise<void>;
}

/** Loads a YAML or JSON file that holds one Operator, or one bare `{controllers}` spec. */
export type LoadOperator = (path: string, options?: OperatorOptions) => Promise<Operator>;
/** Takes an Operator or a bare spec as an object. */
export type CreateOperator = (document: JsonObject, options?: OperatorOptions) => Operator;
