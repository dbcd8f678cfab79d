import { Readable } from "node:stream";
import { type Json, type JsonObject, parseJson, stringifyJson } from "../../formats/json.ts";
import { parseSelector } from "../../formats/selector.ts";
import { Discovery } from "../../kube/client/discovery.ts";
import { ApiError, ignoring, UnavailableError } from "../../kube/errors.ts";
import { CustomResourceDefinition } from "../../kube/objects/kinds.ts";
import { groupOf } from "../../kube/objects/object.ts";
import type { ApiRequest, ApiServer } from "../../kube/transport/api.ts";
import { authorize } from "./authorize.ts";
import { withPlannedKinds } from "./custom-kinds.ts";
import { tryWrite } from "./dry-run.ts";
import type { Access } from "./grants.ts";
import type { Entry } from "./layer.ts";
import type { StoredObject } from "./objects.ts";
import type { View } from "./view.ts";

interface Route {
  readonly group: string;
  readonly version?: string;
  readonly namespace?: string;
  readonly plural?: string;
  readonly name?: string;
  readonly subresource?: string;
}

const writeVerbs = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" } as const;

/** Answers a client as the cluster would with the overlay applied. Only reads, dry runs and reviews reach the server. */
export class OverlayApi implements ApiServer {
  isClosed = false;
  readonly #view: View;
  readonly #store: (entry: Entry) => Entry;
  readonly #discovery: Discovery = new Discovery(this);

  constructor(view: View, store: (entry: Entry) => Entry) {
    this.#view = view;
    this.#store = store;
  }

  async json(request: ApiRequest): Promise<Json> {
    const route = routeOf(request.path);
    const user = request.impersonate?.user;
    if (route?.plural === "selfsubjectaccessreviews") {
      if (user === undefined) return this.#view.shared.live.client.request(request);
      const { spec } = request.body as { spec: { resourceAttributes: Access } };
      return { status: { allowed: (await authorize(this.#view, user, spec.resourceAttributes)).isAllowed } };
    }
    if (route?.plural !== undefined) return this.#answer(request, route, route.plural);
    if (request.method !== "GET") throw new Error(`${request.action}: a plan makes no such request`);
    const { layer, shared } = this.#view;
    const live = await shared.live.read(request).catch(ignoring(404));
    return (route ? withPlannedKinds(layer, route.group, route.version, live) : live) ?? notFound(request);
  }

  async read<T>(request: ApiRequest, read: (body: AsyncIterable<Buffer>) => Promise<T>): Promise<T> {
    return read(Readable.from([Buffer.from(stringifyJson(await this.json(request)))]));
  }

  async stream<T>({ action }: ApiRequest): Promise<T> {
    throw new Error(`${action}: a plan opens no stream`);
  }

  reconnect(): void {}

  close(): void {}

  async #answer(request: ApiRequest, route: Route, plural: string): Promise<Json> {
    const view = this.#view;
    const { group, version, namespace, name, subresource } = route;
    const key = ["resource", view.layer.stampOf(groupOf(CustomResourceDefinition)), group, version, plural];
    const searching = view.shared.live.once(key, () => this.#discovery.search(group, version, plural));
    const resource = await searching.catch((error: unknown) => {
      if (error instanceof UnavailableError) notFound(request);
      throw error;
    });
    const allowed = (verb: string): Promise<string | undefined> =>
      this.#actorFor(request, { verb, group, resource: plural, subresource, namespace, name });
    if (request.method === "GET" && name !== undefined)
      return (await view.get(resource, { namespace, name }, await allowed("get"))) ?? notFound(request);
    if (request.method === "GET") {
      const { labelSelector, fieldSelector } = (request.query ?? {}) as Record<string, string | undefined>;
      const metadataOnly = request.accept?.includes("PartialObjectMetadata");
      const query = { namespace, fieldSelector, metadataOnly, labelSelector: parseSelector(labelSelector ?? "") };
      return { metadata: {}, items: await view.list(resource, query, await allowed("list")) };
    }

    const verb = writeVerbs[request.method];
    // As over the wire, fields that are `undefined` are left out.
    const body = parseJson(stringifyJson(request.body)) as JsonObject;
    const ref = { namespace, name: name ?? (body as StoredObject).metadata.name };
    const call = { request: { ...request, body }, verb, resource, ref, subresource, as: await allowed(verb) };
    const entry = await tryWrite(view, call);
    const isDryRun = request.query?.dryRun !== undefined || body.dryRun !== undefined;
    return (isDryRun ? entry : this.#store(entry)).object ?? { metadata: {} };
  }

  /** The user as whom to ask the server. It throws as the server would if the request's own user lacks the right. */
  async #actorFor({ impersonate, action }: ApiRequest, access: Access): Promise<string | undefined> {
    if (impersonate === undefined) return undefined;
    const { isAllowed, as } = await authorize(this.#view, impersonate.user, access);
    if (isAllowed) return as;
    const message = `User "${impersonate.user}" cannot ${access.verb} resource "${access.resource}"`;
    throw new ApiError(action, 403, { reason: "Forbidden", message });
  }
}

function notFound({ action }: ApiRequest): never {
  throw new ApiError(action, 404, { reason: "NotFound", message: "it does not exist" });
}

/** Absent for a path outside the API groups, such as that of a schema. */
function routeOf(path: string): Route | undefined {
  const [root, ...rest] = path.split("/").slice(1).map(decodeURIComponent);
  const [group, version, ...tail] = root === "api" ? ["", ...rest] : root === "apis" ? rest : [];
  if (group === undefined) return undefined;
  const isNamespaced = tail[0] === "namespaces" && tail.length > 2 && tail[2] !== "status";
  const [plural, name, subresource] = isNamespaced ? tail.slice(2) : tail;
  return { group, version, plural, name, subresource, namespace: isNamespaced ? tail[1] : undefined };
}
