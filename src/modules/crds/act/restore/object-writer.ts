/** Writes saved objects back. A child is created before its owner, so that the owner's controller finds it, and is linked after. */
import { sameJson } from "../../../../formats/json.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { retryingConflicts } from "../../../../kube/client/conflicts.ts";
import { hasCode } from "../../../../kube/errors.ts";
import { asPatch, entriesOf, mergedByWriter } from "../../../../kube/objects/managed-fields.ts";
import { groupOf, type Manifest, type OwnerReference, type Resource } from "../../../../kube/objects/object.ts";
import { originEntryOf } from "../../api/annotations.ts";
import { hasWebhook, resourceOf, schemaOf, servedOf, type Version } from "../../api/crd.ts";
import { stagingManager, stagingVersion } from "../../api/staging.ts";
import { Claim, reserveVolume } from "../../backup/owned-kinds.ts";
import { isWellFormed } from "../../backup/well-formed.ts";
import {
  asJson,
  awaitingAnnotation,
  type Custom,
  hasOwnStatus,
  type Item,
  type Owner,
  restoringAnnotation,
  type Target,
} from "../../observe/restore.ts";
import { addBack } from "../../schema/missing-fields.ts";

type MetadataPatch = Record<string, unknown>;

/** A version to write through. */
interface Route {
  readonly resource: Resource<Custom>;
  /** Its status is written by itself. */
  readonly hasSubresource: boolean;
}

export class Rewriter {
  readonly #client: Client;
  readonly #stagings: ReadonlyMap<Target | undefined, Version | undefined>;
  readonly #write: { readonly dryRun: boolean };
  /** Each object as this run last wrote it. */
  readonly #written = new Map<Item, Custom>();

  /** `stagings` are the versions to write through in place of the real ones. */
  constructor(client: Client, stagings: ReadonlyMap<Target, Version | undefined>, dryRun: boolean) {
    this.#client = client.with({ fieldManager: stagingManager });
    this.#stagings = stagings;
    this.#write = { dryRun };
  }

  /** The reference that a child needs, if that owner exists by now. */
  referenceTo({ saved, item, live }: Owner): OwnerReference | undefined {
    const owner = live ?? (item?.action === "create" ? this.#written.get(item) : undefined);
    if (owner === undefined) return undefined;
    const isServed =
      item?.target && servedOf(item.target.crd).some(({ name }) => saved.apiVersion.endsWith(`/${name}`));
    const apiVersion = isServed ? saved.apiVersion : (item?.resource ?? owner).apiVersion;
    return { ...saved, apiVersion, uid: owner.metadata.uid };
  }

  /** It is marked until `finish`. `isDirect` passes the staging version by. */
  async create(item: Item, isDirect = false): Promise<void> {
    const { saved } = item;
    const { name, namespace, labels, annotations, finalizers, uid } = saved.metadata;
    const metadata = {
      ...{ name, namespace, labels, finalizers },
      // A reference to a UID that does not exist would have the garbage collector delete the object at once.
      ownerReferences: item.owners.flatMap((owner) => this.referenceTo(owner) ?? []),
      annotations: { ...annotations, [restoringAnnotation]: uid },
    };
    if (item.resource === Claim) await reserveVolume(this.#client, saved, this.#write);
    const staging = isDirect ? undefined : this.#routes(item).staging;
    const created = await this.#client.create(staging?.resource ?? item.resource, { ...saved, metadata }, this.#write);
    if (this.#write.dryRun) return;
    this.#written.set(item, created);
    if (staging === undefined) await this.#writeStatus(item);
  }

  exists(item: Item): boolean {
    return item.live !== undefined || this.#written.has(item);
  }

  /** A status that somebody has written since the object was created is newer than the saved one, and stays. */
  async resume(item: Item): Promise<void> {
    const { live, saved } = item;
    const isWritten = live && entriesOf(live).some(({ subresource }) => subresource === "status");
    if (!isWritten && !sameJson(live?.status, saved.status)) await this.#writeStatus(item);
  }

  /** Takes from a live child the references to owners' old UIDs, before the garbage collector can act on them. */
  detach(item: Item, stale: readonly string[]): Promise<void> {
    return this.#patch(item, ({ metadata }) => ({
      ownerReferences: metadata.ownerReferences?.filter(({ uid }) => !stale.includes(uid)),
      annotations: { [awaitingAnnotation]: item.saved.metadata.uid },
    }));
  }

  /** Adds the references to those of its owners that exist by now. */
  link(item: Item): Promise<void> {
    return this.#patch(item, ({ metadata: { ownerReferences: present = [] } }) => {
      const lacking = item.owners
        .flatMap((owner) => this.referenceTo(owner) ?? [])
        .filter(({ uid, controller }) => !present.some((one) => one.uid === uid || (controller && one.controller)));
      return lacking.length > 0 ? { ownerReferences: [...present, ...lacking] } : undefined;
    });
  }

  /** Gives its fields back to their managers, as a create makes them all the creator's, and takes the mark off. */
  finish(item: Item): Promise<void> {
    const { uid } = item.saved.metadata;
    const isLinked = item.owners.every((owner) => this.referenceTo(owner));
    return this.#patch(item, (now) => {
      const { [restoringAnnotation]: restoring, [awaitingAnnotation]: awaiting } = now.metadata.annotations ?? {};
      if (restoring !== uid && (awaiting === uid) !== isLinked) return undefined;
      const others = entriesOf(now).filter(({ manager }) => manager !== stagingManager);
      return {
        annotations: { [restoringAnnotation]: null, [awaitingAnnotation]: isLinked ? null : uid },
        managedFields: asPatch(mergedByWriter([...(restoring === uid ? savedManagersOf(item) : []), ...others])),
      };
    });
  }

  /** Each write is on condition that nobody else has written since. */
  addFields(item: Item, { version }: Target): Promise<void> {
    const client = this.#client.with({ fieldManager: "keelson" });
    return this.#update(item, async (live, { resource, hasSubresource }) => {
      const { value, added } = addBack(asJson(live), asJson(item.saved), schemaOf(version));
      if (added.length === 0) return;
      const written = await client.update(resource, value as unknown as Manifest<Custom>, this.#write);
      if (hasSubresource && !sameJson(written.status, value.status))
        await client.update(resource, { ...written, status: value.status }, { ...this.#write, subresource: "status" });
    });
  }

  /** The real version as it is for now, and the staging version if that is another. */
  #routes({ target, resource }: Item): { real: Route; staging?: Route } {
    const version = this.#stagings.get(target);
    const isAdded = target && version === stagingVersion;
    const hasSubresource = Boolean(((!isAdded && version) || target?.version)?.subresources?.status);
    return {
      real: { resource, hasSubresource },
      staging: isAdded ? { resource: resourceOf(target.crd, version.name), hasSubresource: false } : undefined,
    };
  }

  /** Through the real version, unless its rules refuse. */
  #update(item: Item, write: (now: Custom, route: Route) => Promise<void>): Promise<void> {
    const { real, staging } = this.#routes(item);
    return retryingConflicts(10, async (isRepeat) => {
      const now = await this.#current(item, isRepeat);
      await write(now, real).catch((error: unknown) => {
        if (staging === undefined || !hasCode(error, 422)) throw error;
        return write(now, staging);
      });
    });
  }

  async #writeStatus(item: Item): Promise<void> {
    if (!hasOwnStatus(item) || !this.#routes(item).real.hasSubresource) return;
    const { metadata, status } = item.saved;
    const patch = [{ op: "add", path: "/status", value: status }];
    const options = { ...this.#write, subresource: "status" };
    this.#remember(item, await this.#client.patch(item.resource, metadata, "json", patch, options));
  }

  #patch(item: Item, change: (now: Custom) => MetadataPatch | undefined): Promise<void> {
    return this.#update(item, async (now, { resource }) => {
      const patch = change(now);
      if (patch === undefined) return;
      const metadata = { ...patch, resourceVersion: now.metadata.resourceVersion };
      this.#remember(item, await this.#client.patch(resource, now.metadata, "merge", { metadata }, this.#write));
    });
  }

  #remember(item: Item, object: Custom): void {
    if (!this.#write.dryRun) this.#written.set(item, object);
  }

  async #current(item: Item, isAfresh: boolean): Promise<Custom> {
    const known = this.#written.get(item) ?? item.live;
    const now = isAfresh ? await this.#client.get(item.resource, item.saved.metadata) : known;
    if (now === undefined || now.metadata.uid !== known?.metadata.uid) throw new Error("it was deleted meanwhile");
    return now;
  }
}

/** With the record of its origin. Only those that the server can still work with: it must be able to read the object in each entry's version. */
function savedManagersOf({ saved, target, resource }: Item): ReturnType<typeof entriesOf> {
  if (target && !isWellFormed(asJson(saved), target.version)) return [];
  const versions = target && !hasWebhook(target.crd) ? target.crd.spec.versions : [];
  const known = [resource.apiVersion, ...versions.map(({ name }) => `${groupOf(resource)}/${name}`)];
  const usable = entriesOf(saved).filter(({ apiVersion }) => known.includes(String(apiVersion)));
  return [...usable, originEntryOf(saved, resource.apiVersion)];
}
