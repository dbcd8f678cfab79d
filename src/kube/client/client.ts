import type { Json } from "../../formats/json.ts";
import { Semaphore } from "../async/semaphore.ts";
import type { ClusterAccess } from "../config/access.ts";
import { ignoring, TooLargeError } from "../errors.ts";
import {
  type Kind,
  type KubeObject,
  keyOf,
  type Manifest,
  type ObjectRef,
  type Resource,
  withKind,
} from "../objects/object.ts";
import { Api, type ApiOptions, type ApiRequest, type ApiServer, freezeInTests } from "../transport/api.ts";
import { Discovery } from "./discovery.ts";
import { maxPageObjects, type Page, type PageOptions, pagesOf } from "./pages.ts";
import { type Query, resourcePath } from "./paths.ts";

/** A write that the server accepted. */
export interface Write {
  readonly resource: Resource;
  readonly ref: ObjectRef;
  /** The object as the write left it; absent if it is gone. */
  readonly result: KubeObject | undefined;
  readonly uid: string | undefined;
}

export interface ClientOptions {
  readonly signal?: AbortSignal;
  /** A user name to impersonate, such as `system:serviceaccount:shop:default`. */
  readonly as?: string;
  readonly fieldManager?: string;
  readonly timeoutMs?: number;
  /** Limits how many large lists `listWithin` reads at once. Clients that must not wait for each other need their own. */
  readonly largeLists?: Semaphore;
  /** Runs just before each write leaves the process, and may throw to stop it. */
  readonly beforeWrite?: () => void;
  readonly afterWrite?: (write: Write) => void;
}

export interface WriteOptions {
  readonly subresource?: string;
  readonly dryRun?: boolean;
  /** Refuse unknown fields instead of dropping them. */
  readonly strict?: boolean;
}

export interface DeleteOptions {
  readonly propagationPolicy?: "Foreground" | "Background" | "Orphan";
  readonly preconditions?: { readonly uid?: string; readonly resourceVersion?: string };
  readonly gracePeriodSeconds?: number;
  readonly dryRun?: boolean;
}

const patchTypes = {
  json: "application/json-patch+json",
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
} as const;

const largeListBytes = 2 ** 19;

/** Reads and writes objects of any kind, live. Cheap to derive with `with`; all derived clients share connections. */
export class Client {
  readonly discovery: Discovery;
  readonly #api: ApiServer;
  readonly #options: ClientOptions;

  private constructor(api: ApiServer, discovery: Discovery, options: ClientOptions) {
    this.#api = api;
    this.discovery = discovery;
    this.#options = options;
  }

  static connect(access: ClusterAccess, options?: ApiOptions): Client {
    return Client.of(new Api(access, options));
  }

  static of(api: ApiServer): Client {
    return new Client(api, new Discovery(api), { largeLists: new Semaphore(1) });
  }

  with(options: ClientOptions): Client {
    return new Client(this.#api, this.discovery, { ...this.#options, ...options });
  }

  /** The object, or `undefined` if there is none. */
  async get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    const resource = await this.discovery.resolve(kind);
    const found = await this.request({ method: "GET", ...target("get", resource, ref) }).catch(ignoring(404));
    return freezeInTests(found as T | undefined);
  }

  async list<T extends KubeObject>(kind: Kind<T>, query: Query = {}, options?: PageOptions<T>): Promise<T[]> {
    let all: T[] = [];
    for await (const { items, first } of this.pages(kind, query, options)) all = first ? [...items] : all.concat(items);
    return freezeInTests(all);
  }

  /**
   * A list whose size a user controls. It throws `TooLargeError` as soon as more than `maxBytes` have arrived. Large
   * lists are read one at a time, since reading one takes several times its size.
   */
  async listWithin<T extends KubeObject>(
    kind: Kind<T>,
    query: Query,
    maxBytes: number,
  ): Promise<{ items: T[]; bytes: number }> {
    const { largeLists, signal } = this.#options;
    let [hasPermit, bytes] = [false, 0];
    const onProgress = (arrived: number): void => {
      bytes = arrived;
      if (bytes > largeListBytes) hasPermit ||= largeLists?.tryAcquire() ?? true;
      if (bytes > (hasPermit ? maxBytes : Math.min(maxBytes, largeListBytes)))
        throw new TooLargeError(`the list of ${kind.kind} objects is over ${maxBytes} bytes`);
    };
    // The whole list is held and has a limit of its own, so no page is given up for its size.
    const options = { onProgress, count: (): number => maxPageObjects };
    try {
      const items = await this.list(kind, query, options).catch(async (error: unknown) => {
        if (!(error instanceof TooLargeError) || bytes > maxBytes) throw error;
        // It starts again, because a response that is left waiting holds memory here and a request on the server.
        await largeLists?.acquire(signal);
        hasPermit = true;
        return this.list(kind, query, options);
      });
      return { items, bytes };
    } finally {
      if (hasPermit) largeLists?.release();
    }
  }

  async *pages<T extends KubeObject>(
    kind: Kind<T>,
    query: Query = {},
    options: PageOptions<T> = {},
  ): AsyncGenerator<Page<T>> {
    const resource = await this.discovery.resolve(kind);
    yield* pagesOf((request, read) => this.#api.read(this.#withOptions(request), read), resource, query, options);
  }

  async create<T extends KubeObject>(kind: Kind<T>, object: Manifest<T>, options: WriteOptions = {}): Promise<T> {
    const resource = await this.discovery.resolve(kind);
    const { action } = target("create", resource, object.metadata);
    const path = resourcePath(resource, object.metadata.namespace);
    return this.#write(resource, { method: "POST", action, path, body: withKind(resource, { ...object }) }, options);
  }

  /** Replaces the object. With `metadata.resourceVersion`, fails with 409 if it has changed since. */
  async update<T extends KubeObject>(kind: Kind<T>, object: Manifest<T>, options: WriteOptions = {}): Promise<T> {
    const resource = await this.discovery.resolve(kind);
    const where = target("update", resource, object.metadata, options.subresource);
    return this.#write(resource, { method: "PUT", ...where, body: withKind(resource, { ...object }) }, options);
  }

  async patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    type: keyof typeof patchTypes,
    body: object,
    options: WriteOptions = {},
  ): Promise<T> {
    const resource = await this.discovery.resolve(kind);
    const where = target("patch", resource, ref, options.subresource);
    const request = {
      method: "PATCH",
      ...where,
      body,
      contentType: patchTypes[type],
      once: type === "json" || undefined,
    } as const;
    return this.#write(resource, request, options);
  }

  /** Server-side apply. `force` takes fields from other managers, so pass it only for fields that are ours. */
  async apply<T extends KubeObject>(
    kind: Kind<T>,
    object: Pick<Manifest<T>, "metadata"> & Readonly<Record<string, unknown>>,
    options: WriteOptions & { readonly force?: boolean } = {},
  ): Promise<T> {
    const resource = await this.discovery.resolve(kind);
    const request = {
      method: "PATCH",
      ...target("apply", resource, object.metadata, options.subresource),
      body: withKind(resource, { ...object }),
      contentType: "application/apply-patch+yaml",
      query: { force: options.force },
    } as const;
    return this.#write(resource, request, options);
  }

  /** Resolves to false if there was nothing to delete. */
  async delete(kind: Kind, ref: ObjectRef, { dryRun, ...options }: DeleteOptions = {}): Promise<boolean> {
    const resource = await this.discovery.resolve(kind);
    const body = { apiVersion: "v1", kind: "DeleteOptions", ...options, dryRun: dryRun ? ["All"] : undefined };
    const response = (await this.request({ method: "DELETE", ...target("delete", resource, ref), body }).catch(
      ignoring(404),
    )) as (KubeObject & { details?: { uid?: string } }) | undefined;
    if (response !== undefined && !dryRun) {
      const result = response.metadata.deletionTimestamp === undefined ? undefined : response;
      this.#options.afterWrite?.({ resource, ref, result, uid: response.details?.uid ?? response.metadata.uid });
    }
    return response !== undefined;
  }

  /** Any other request, with this client's identity, signal and write guard. */
  request(request: ApiRequest): Promise<Json> {
    return this.#api.json(this.#withOptions(request));
  }

  stream<T>(request: ApiRequest, read: (body: AsyncIterable<Buffer>) => Promise<T>): Promise<T> {
    return this.#api.stream(this.#withOptions(request), read);
  }

  reconnect(): void {
    this.#api.reconnect();
  }

  get signal(): AbortSignal | undefined {
    return this.#options.signal;
  }

  get isClosed(): boolean {
    return this.#api.isClosed;
  }

  /** Closes the connections of this client and of all that share them. */
  close(): void {
    this.#api.close();
  }

  #withOptions(request: ApiRequest): ApiRequest {
    const { as, signal, timeoutMs, beforeWrite } = this.#options;
    const impersonate = as === undefined ? undefined : { user: as };
    return {
      signal,
      timeoutMs,
      impersonate,
      beforeSend: request.method === "GET" ? undefined : beforeWrite,
      ...request,
    };
  }

  async #write<T extends KubeObject>(resource: Resource<T>, request: ApiRequest, options: WriteOptions): Promise<T> {
    const query = {
      ...request.query,
      fieldManager: this.#options.fieldManager ?? "keelson",
      dryRun: options.dryRun ? "All" : undefined,
      fieldValidation: options.strict ? "Strict" : undefined,
    };
    const result = freezeInTests((await this.request({ ...request, query })) as unknown as T);
    if (!options.dryRun)
      this.#options.afterWrite?.({ resource, ref: result.metadata, result, uid: result.metadata.uid });
    return result;
  }
}

function target(
  verb: string,
  resource: Resource,
  ref: ObjectRef,
  subresource?: string,
): { action: string; path: string } {
  if (resource.namespaced && !ref.namespace) throw new Error(`${resource.kind} ${ref.name} needs a namespace`);
  return {
    action: `${verb} ${resource.kind} ${resource.namespaced ? keyOf(ref) : ref.name}`,
    path: resourcePath(resource, ref.namespace, ref.name, ...(subresource === undefined ? [] : [subresource])),
  };
}
