import { type KindSchema, schemaFromOpenApi } from "../../formats/patch/schema.ts";
import { pause } from "../../kube/async/timing.ts";
import type { Client } from "../../kube/client/client.ts";
import { versionPath } from "../../kube/client/paths.ts";
import { ignoring } from "../../kube/errors.ts";
import type { Kind } from "../../kube/objects/object.ts";

interface CachedSchema {
  /** The URL holds a hash of the document, so it changes when the document does. */
  readonly url: string;
  readonly schema: KindSchema;
  readonly checkedMs: number;
}

const maxAgeMs = 5000;
/** A new CRD is served a moment before its schema is published. */
const retryDelaysMs = [0, 250, 500, 1000];

/** How each kind's lists merge, as the server publishes it. A document is fetched again only when it has changed. */
export class Schemas {
  readonly #client: Client;
  readonly #cache = new Map<string, CachedSchema>();
  readonly #inFlight = new Map<string, Promise<KindSchema | undefined>>();

  constructor(client: Client) {
    this.#client = client.with({ timeoutMs: 20_000 });
  }

  /** `undefined` if the server publishes none. */
  async of({ apiVersion, kind }: Kind): Promise<KindSchema | undefined> {
    const key = `${apiVersion} ${kind}`;
    const cached = this.#cache.get(key);
    if (cached !== undefined && performance.now() - cached.checkedMs < maxAgeMs) return cached.schema;
    const request =
      this.#inFlight.get(key) ??
      this.#fetchWithRetries(key, { apiVersion, kind }).finally(() => this.#inFlight.delete(key));
    this.#inFlight.set(key, request);
    return request;
  }

  async #fetchWithRetries(key: string, kind: Kind): Promise<KindSchema | undefined> {
    for (const waitMs of retryDelaysMs) {
      if (waitMs > 0) await pause(waitMs, undefined);
      const found = await this.#fetch(kind, this.#cache.get(key));
      if (found === undefined) continue;
      this.#cache.set(key, found);
      return found.schema;
    }
    return undefined;
  }

  async #fetch(kind: Kind, cached: CachedSchema | undefined): Promise<CachedSchema | undefined> {
    const action = `read the schema of ${kind.apiVersion}`;
    const index = await this.#client.request({ method: "GET", path: "/openapi/v3", action });
    const { paths } = index as { paths?: Record<string, { serverRelativeURL?: string }> };
    const url = paths?.[versionPath(kind).slice(1)]?.serverRelativeURL;
    if (url === undefined) return undefined;
    if (url === cached?.url) return { ...cached, checkedMs: performance.now() };
    const path = `/openapi/v3${versionPath(kind)}`;
    const document = await this.#client.request({ method: "GET", path, action }).catch(ignoring(404));
    const schema = document === undefined ? undefined : schemaFromOpenApi(document, kind);
    return schema && { url, schema, checkedMs: performance.now() };
  }
}
