import { type Json, mapAt } from "../../src/formats/json.ts";
import { publishedKinds, refusesStrategicMerge } from "../../src/formats/patch/schema.ts";
import type { Client } from "../../src/kube/client/client.ts";

/** The groups that the API server itself serves have no dot, or end in `.k8s.io`. */
const builtInPath = /^api\/v1$|^apis\/(?:[^./]+|[^/]+\.k8s\.io)\/v[^/]+$/;

interface ApiSchemas {
  readonly apiVersion: string;
  readonly published: ReturnType<typeof publishedKinds>;
  readonly schemas: ReturnType<typeof mapAt>;
}

/** The OpenAPI schemas of each built-in API version. Installed CRDs make no difference. */
export async function* builtInSchemas(client: Client): AsyncGenerator<ApiSchemas> {
  const read = (path: string): Promise<Json> =>
    client.request({ method: "GET", path: `/openapi/v3${path}`, action: `read the schema at /openapi/v3${path}` });
  for (const path of Object.keys(mapAt(await read(""), "paths")).filter((one) => builtInPath.test(one))) {
    const document = await read(`/${path}`);
    const apiVersion = path.replace(/^apis?\//, "");
    const published = publishedKinds(document).filter((kind) => kind.apiVersion === apiVersion);
    if (published.some((kind) => refusesStrategicMerge(document, kind))) continue;
    yield { apiVersion, published, schemas: mapAt(mapAt(document, "components"), "schemas") };
  }
}
