import { isJsonObject, type Json, stringifyJson } from "../../formats/json.ts";
import type { Client } from "../../kube/client/client.ts";
import type { Query } from "../../kube/client/paths.ts";
import { keyOf, type ObjectRef, type Resource } from "../../kube/objects/object.ts";
import { isSecret } from "../../kube/objects/secrets.ts";
import type { ApiRequest } from "../../kube/transport/api.ts";
import type { StoredObject } from "./objects.ts";

/** The cluster as it is. Each thing is read once, so that all who read it see the same. */
export class LiveCache {
  readonly client: Client;
  readonly #secretValues = new Set<string>();
  readonly #objects = new Map<string, StoredObject | undefined>();
  readonly #answers = new Map<string, Promise<unknown>>();

  constructor(client: Client) {
    this.client = client;
  }

  /** `as` is a user to impersonate. */
  async get(resource: Resource, ref: ObjectRef, as?: string): Promise<StoredObject | undefined> {
    const key = keyIn(resource, ref);
    if (!this.#objects.has(key)) this.#remember(key, (await this.#as(as).get(resource, ref)) as StoredObject);
    return this.#objects.get(key);
  }

  list(resource: Resource, query: Query, as?: string): Promise<readonly StoredObject[]> {
    const { namespace, name, labelSelector, fieldSelector, metadataOnly = false } = query;
    const key = [resource.apiVersion, resource.kind, namespace, name, labelSelector, fieldSelector, metadataOnly, as];
    return this.once(key, async () => {
      const items = (await this.#as(as).list(resource, query, { managedFields: true })) as StoredObject[];
      return metadataOnly ? items : items.map((one) => this.#remember(keyIn(resource, one.metadata), one) ?? one);
    });
  }

  /** For a GET of something other than objects, such as discovery. */
  read({ path, query, accept, action }: ApiRequest): Promise<Json> {
    return this.once([path, query], () => this.client.request({ method: "GET", path, query, accept, action }));
  }

  once<T>(key: readonly unknown[], ask: () => Promise<T>): Promise<T> {
    const text = stringifyJson(key);
    const answer = this.#answers.get(text) ?? ask();
    this.#answers.set(text, answer);
    return answer as Promise<T>;
  }

  /** For an object that has changed since it was read. */
  forget(resource: Resource, ref: ObjectRef): void {
    this.#objects.delete(keyIn(resource, ref));
  }

  noteSecret(object: StoredObject | undefined): void {
    if (isSecret(object) && isJsonObject(object?.data))
      for (const value of Object.values(object.data)) this.#secretValues.add(String(value));
  }

  /** The values of every Secret that has been read or planned, as text and in base64. The longest comes first. */
  secretTexts(): string[] {
    return [...this.#secretValues]
      .flatMap((value) => [value, Buffer.from(value, "base64").toString().trim()])
      .filter((value) => value !== "")
      .sort((left, right) => right.length - left.length);
  }

  #remember(key: string, object: StoredObject | undefined): StoredObject | undefined {
    if (!this.#objects.has(key)) this.#objects.set(key, object);
    this.noteSecret(object);
    return this.#objects.get(key);
  }

  #as(as: string | undefined): Client {
    return as === undefined ? this.client : this.client.with({ as });
  }
}

function keyIn({ apiVersion, kind }: Resource, ref: ObjectRef): string {
  return `${apiVersion} ${kind} ${keyOf(ref)}`;
}
