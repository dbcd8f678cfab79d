import { type KindSchema, schemaFromOpenApi } from "../../formats/patch/schema.ts";
import { pause } from "../../kube/async/timing.ts";
import type { Client } from "../../kube/client/client.ts";
import { versionPath } from "../../kube/client/paths.ts";
import { ignoring } from "../../kube/errors.ts";
import type { Kind } from "../../kube/objects/object.ts";

interface Known {
  /** Holds a hash of the document. */
  readonly url: string;
  readonly schema: KindSchema;
  readonly checkedMs: number;
}

const trustMs = 5000;
/** A new CRD is served a moment before its schema is published. */
const waitsMs = [0, 250, 500, 1000];

/** How each kind's lists merge, as the server publishes it. A document is fetched again only when it has changed. */
export class Schemas {
  readonly #client: Client;
  readonly #known = new Map<string, Known>();
  readonly #asking = new Map<string, Promise<KindSchema | undefined>>();

  constructor(client: Client) {
    this.#client = client.with({ timeoutMs: 20_000 });
  }

  /** `undefined` if the server publishes none. */
  async of({ apiVersion, kind }: Kind): Promise<KindSchema | undefined> {
    const key = `${apiVersion} ${kind}`;
    const known = this.#known.get(key);
    if (known !== undefined && performance.now() - known.checkedMs < trustMs) return known.schema;
    const asking =
      this.#asking.get(key) ?? this.#ask(key, { apiVersion, kind }).finally(() => this.#asking.delete(key));
    this.#asking.set(key, asking);
    return asking;
  }

  async #ask(key: string, kind: Kind): Promise<KindSchema | undefined> {
    for (const waitMs of waitsMs) {
      if (waitMs > 0) await pause(waitMs, undefined);
      const found = await this.#fetch(kind, this.#known.get(key));
      if (found === undefined) continue;
      this.#known.set(key, found);
      return found.schema;
    }
    return undefined;
  }

  async #fetch(kind: Kind, known: Known | undefined): Promise<Known | undefined> {
    const action = `read the schema of ${kind.apiVersion}`;
    const index = await this.#client.request({ method: "GET", path: "/openapi/v3", action });
    const { paths } = index as { paths?: Record<string, { serverRelativeURL?: string }> };
    const url = paths?.[versionPath(kind).slice(1)]?.serverRelativeURL;
    if (url === undefined) return undefined;
    if (url === known?.url) return { ...known, checkedMs: performance.now() };
    const path = `/openapi/v3${versionPath(kind)}`;
    const document = await this.#client.request({ method: "GET", path, action }).catch(ignoring(404));
    const schema = document === undefined ? undefined : schemaFromOpenApi(document, kind);
    return schema && { url, schema, checkedMs: performance.now() };
  }
}
