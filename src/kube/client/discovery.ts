import { ignoring, UnavailableError } from "../errors.ts";
import { guessResource } from "../objects/known-kinds.ts";
import { groupOf, type Kind, type KubeObject, type Resource } from "../objects/object.ts";
import type { ApiServer } from "../transport/api.ts";
import { versionPath } from "./paths.ts";

interface ServedResource {
  readonly name: string;
  readonly kind: string;
  readonly namespaced: boolean;
  readonly verbs?: readonly string[] | null;
}

export interface FoundResource extends Resource {
  readonly hasStatus: boolean;
}

/** Maps kinds to resources. It asks about one API version at a time, so a broken group affects only its own users. */
export class Discovery {
  readonly #api: ApiServer;
  readonly #cached = new Map<string, readonly ServedResource[]>();
  readonly #inFlight = new Map<string, Promise<readonly ServedResource[]>>();

  constructor(api: ApiServer) {
    this.#api = api;
  }

  /** A miss is never remembered: the kind may be installed at any moment. */
  async resolve<T extends KubeObject>(kind: Kind<T>): Promise<Resource<T>> {
    if ("plural" in kind) return kind as Resource<T>;
    const servesKind = (served: ServedResource): boolean => served.kind === kind.kind && !served.name.includes("/");
    const served =
      this.#cached.get(kind.apiVersion)?.find(servesKind) ?? (await this.#resourcesOf(kind)).find(servesKind);
    if (served === undefined) throw kindNotFound(kind);
    return { apiVersion: kind.apiVersion, kind: kind.kind, plural: served.name, namespaced: served.namespaced };
  }

  /** Finds a kind as kubectl would: by any case of its name or its plural, and by default in its preferred version. */
  async search(group: string, version: string | undefined, name: string): Promise<FoundResource> {
    const lower = name.toLowerCase();
    let unreadable: FoundResource | undefined;
    for (const apiVersion of version ? [group ? `${group}/${version}` : version] : await this.versionsOf(group)) {
      const all = await this.#resourcesOf({ apiVersion, kind: name });
      const served = all.find((one) => !one.name.includes("/") && [one.name, one.kind.toLowerCase()].includes(lower));
      if (served === undefined) continue;
      const hasStatus = all.some((one) => one.name === `${served.name}/status`);
      const found = { apiVersion, kind: served.kind, plural: served.name, namespaced: served.namespaced, hasStatus };
      if (served.verbs?.some((verb) => verb === "get" || verb === "list")) return found;
      unreadable ??= found;
    }
    if (unreadable !== undefined) return unreadable;
    throw kindNotFound({ apiVersion: [group || "the core group", version].filter(Boolean).join("/"), kind: name });
  }

  /** The API versions of a group, the preferred one first. */
  async versionsOf(group: string): Promise<string[]> {
    if (group === "") return ["v1"];
    const request = {
      method: "GET",
      path: `/apis/${encodeURIComponent(group)}`,
      action: `discover ${group}`,
      timeoutMs: 10_000,
    } as const;
    type Version = { groupVersion: string };
    const answer = (await this.#api.json(request).catch(ignoring(404))) as
      | { preferredVersion?: Version; versions?: Version[] }
      | undefined;
    const versions = [answer?.preferredVersion, ...(answer?.versions ?? [])];
    return [...new Set(versions.flatMap((one) => one?.groupVersion ?? []))];
  }

  /** Each resource whose objects can be listed and deleted, in one version. `unavailable` are groups that do not answer. */
  async deletable(): Promise<{ resources: Resource[]; unavailable: string[] }> {
    const request = { method: "GET", path: "/apis", action: "discover the API groups" } as const;
    const { groups } = (await this.#api.json(request)) as { groups: { name: string }[] };
    const [resources, unavailable] = [new Map<string, Resource>(), [] as string[]];
    const read = async (group: string): Promise<void> => {
      for (const apiVersion of await this.versionsOf(group)) {
        for (const { name: plural, kind, namespaced, verbs } of await this.#resourcesOf({ apiVersion, kind: "" }))
          if (verbs?.includes("list") && verbs.includes("delete") && !resources.has(`${plural}.${group}`))
            resources.set(`${plural}.${group}`, { apiVersion, kind, plural, namespaced });
      }
    };
    await Promise.all(
      ["", ...groups.map(({ name }) => name)].map((one) => read(one).catch(() => unavailable.push(one))),
    );
    return { resources: [...resources.values()], unavailable };
  }

  /** Drops what is cached for a group, and requests in flight too: their answers may be from before the change. */
  forget(group: string): void {
    for (const entries of [this.#cached, this.#inFlight]) {
      for (const apiVersion of entries.keys()) if (groupOf({ apiVersion }) === group) entries.delete(apiVersion);
    }
  }

  #resourcesOf(kind: Kind): Promise<readonly ServedResource[]> {
    const { apiVersion } = kind;
    const shared = this.#inFlight.get(apiVersion);
    if (shared !== undefined) return shared;
    const isCurrent = (): boolean => this.#inFlight.get(apiVersion) === request;
    const request = this.#fetch(kind)
      .then((resources) => {
        if (!isCurrent()) return resources;
        if (resources.length > 0) this.#cached.set(apiVersion, resources);
        else this.#cached.delete(apiVersion);
        return resources;
      })
      .finally(() => isCurrent() && this.#inFlight.delete(apiVersion));
    this.#inFlight.set(apiVersion, request);
    return request;
  }

  /** Of the resources that serve one kind, the best comes first. */
  async #fetch(kind: Kind): Promise<readonly ServedResource[]> {
    const answer = await this.#api
      .json({ method: "GET", path: versionPath(kind), action: `discover ${kind.apiVersion}`, timeoutMs: 10_000 })
      .catch(ignoring(404));
    const resources = (answer as { resources?: ServedResource[] } | undefined)?.resources ?? [];
    return resources.toSorted((left, right) => rankOf(right) - rankOf(left));
  }
}

/**
 * Several resources can serve one kind: OpenShift's Template is both `templates` and the create-only
 * `processedtemplates`. The one that can be read with the most verbs is the best, and then the one named after the kind.
 */
function rankOf({ name, kind, namespaced, verbs }: ServedResource): number {
  const readVerbs = ["get", "list", "watch"].filter((verb) => verbs?.includes(verb)).length;
  return 2 * readVerbs + Number(name === guessResource({ apiVersion: "", kind }, namespaced).plural);
}

export function kindNotFound({ apiVersion, kind }: Kind, cause?: unknown): UnavailableError {
  const message = `the cluster serves no kind ${kind} in ${apiVersion}; check the spelling, or install its CRD`;
  return new UnavailableError("KindNotFound", message, { cause });
}
