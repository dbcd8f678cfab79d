/** Writes saved objects back, one at a time and owners first. */
import { type JsonObject, sameJson } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client.ts";
import { retryingConflicts } from "../../../kube/conflicts.ts";
import { UnavailableError } from "../../../kube/errors.ts";
import { entriesOf } from "../../../kube/managed-fields.ts";
import { type KubeObject, keyOf, type OwnerReference, type Resource } from "../../../kube/objects.ts";
import { type Crd, schemaOf, type Version } from "../crd.ts";
import { pathText } from "../path.ts";
import { addBack } from "./add-back.ts";

type Custom = KubeObject & { readonly status?: unknown };

export interface Item {
  readonly crd: Crd;
  readonly version: Version;
  readonly resource: Resource<Custom>;
  readonly saved: Custom;
  readonly live: Custom | undefined;
  /** It was being deleted when it was saved, and not merely along with its CRD. */
  readonly wasLeaving: boolean;
}

/** On an object between its creation and the write of its status, so that a run that was killed there is finished. */
export const restoringAnnotation = "keelson.dev/restoring";

export function nameOf({ resource, saved }: Item): string {
  return `${resource.kind} ${keyOf(saved.metadata)}`;
}

export class Rewriter {
  readonly #client: Client;
  readonly #isDryRun: boolean;
  readonly #note: (text: string) => void;
  /** By the UID that a saved object had: the one that it has now, `gone`, or `pending` while it has not been restored. */
  readonly #uids: Map<string, string>;

  constructor(client: Client, items: readonly Item[], isDryRun: boolean, note: (text: string) => void) {
    this.#client = client;
    this.#isDryRun = isDryRun;
    this.#note = note;
    this.#uids = new Map(items.map(({ saved, live }) => [saved.metadata.uid, live?.metadata.uid ?? "pending"]));
  }

  async restore(item: Item, addsFields: boolean): Promise<"created" | "completed" | "skipped"> {
    const { saved, live } = item;
    if (item.wasLeaving && live === undefined) {
      this.#uids.set(saved.metadata.uid, "gone");
      this.#note(`${nameOf(item)}: skipped, as it was being deleted`);
      return "skipped";
    }
    if (live === undefined) await this.#create(item);
    else if (live.metadata.annotations?.[restoringAnnotation] === saved.metadata.uid)
      await this.#writeStatus(item, live);
    else return addsFields && (await this.#addFields(item, live)) ? "completed" : "skipped";
    return "created";
  }

  async #create(item: Item): Promise<void> {
    const { saved, resource, version } = item;
    const { name, namespace, labels, annotations, finalizers, uid } = saved.metadata;
    const ownerReferences = await this.#ownersOf(item);
    this.#uids.set(uid, this.#isDryRun ? uid : "pending");
    if (this.#isDryRun) return;
    const hasOwnStatus = saved.status !== undefined && Boolean(version.subresources?.status);
    const metadata = {
      ...{ name, namespace, labels, finalizers, ownerReferences },
      annotations: hasOwnStatus ? { ...annotations, [restoringAnnotation]: uid } : annotations,
      managedFields: entriesOf(saved).filter(({ apiVersion }) => apiVersion === resource.apiVersion),
    };
    const created = await this.#client.create(resource, { ...saved, metadata });
    this.#uids.set(uid, created.metadata.uid);
    if (hasOwnStatus) await this.#writeStatus(item, created);
  }

  /** A server ignores the status of an object that is being created. */
  async #writeStatus({ resource, saved }: Item, { metadata }: Custom): Promise<void> {
    if (this.#isDryRun) return;
    const patch = [{ op: "add", path: "/status", value: saved.status }];
    await this.#client.patch(resource, metadata, "json", patch, { subresource: "status" });
    await this.#client.patch(resource, metadata, "merge", {
      metadata: { annotations: { [restoringAnnotation]: null } },
    });
  }

  /** A reference to a UID that no longer exists would have the garbage collector delete the object at once. */
  async #ownersOf(item: Item): Promise<OwnerReference[]> {
    const kept: OwnerReference[] = [];
    for (const owner of item.saved.metadata.ownerReferences ?? []) {
      const uid = this.#uids.get(owner.uid) ?? (await this.#lookUp(owner, item.saved.metadata.namespace));
      if (uid === "pending") throw new Error(`its owner ${owner.kind} ${owner.name} has not been restored`);
      if (uid === "gone")
        this.#note(`${nameOf(item)}: its owner ${owner.kind} ${owner.name} is gone, so that reference was dropped`);
      else kept.push({ ...owner, uid });
    }
    return kept;
  }

  async #lookUp({ apiVersion, kind, name, uid }: OwnerReference, namespace: string | undefined): Promise<string> {
    const found = await this.#client.get({ apiVersion, kind }, { namespace, name }).catch((error: unknown) => {
      if (error instanceof UnavailableError && error.reason === "KindNotFound") return undefined;
      throw error;
    });
    const now = found?.metadata.uid === uid ? uid : "gone";
    this.#uids.set(uid, now);
    return now;
  }

  /** Resolves to whether there was anything to add. Each write is on condition that nobody else has written since. */
  #addFields(item: Item, first: Custom): Promise<boolean> {
    const { resource, saved, version } = item;
    return retryingConflicts(5, async (isRepeat) => {
      const live = isRepeat ? await this.#client.get(resource, saved.metadata) : first;
      if (live === undefined) throw new Error("it was deleted meanwhile");
      const { value, added, unmatched, reset } = addBack(
        live as unknown as JsonObject,
        saved as unknown as JsonObject,
        schemaOf(version),
      );
      for (const path of isRepeat ? [] : unmatched)
        this.#note(
          `${nameOf(item)}: ${pathText(path)} has changed since and its items have no keys, so it was left as it is`,
        );
      for (const path of isRepeat ? [] : reset)
        this.#note(
          `${nameOf(item)}: ${pathText(path)} has its default, and the backup has another value; set it by hand if it was erased`,
        );
      if (added.length === 0 || this.#isDryRun) return added.length > 0 || isRepeat;
      const written = await this.#client.update(resource, value as unknown as Custom);
      if (version.subresources?.status && !sameJson(written.status, value.status))
        await this.#client.update(resource, { ...written, status: value.status }, { subresource: "status" });
      return true;
    });
  }
}
