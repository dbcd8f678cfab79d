/** Sends a restore's writes of objects, and remembers each object as it last wrote it. */

import { sameJson } from "../../../../formats/json.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { hasCode } from "../../../../kube/errors.ts";
import { managedFieldsOf } from "../../../../kube/objects/managed-fields.ts";
import type { Resource } from "../../../../kube/objects/object.ts";
import { resourceOf, type Version } from "../../api/crd.ts";
import { stagingManager, stagingVersion } from "../../api/staging.ts";
import { PersistentVolume } from "../../backup/owned-kinds.ts";
import type { RestorePlan } from "../../decide/restore/plan.ts";
import {
  addedFieldsManager,
  createBody,
  type MetadataPatch,
  type Written,
  withSavedFields,
} from "../../decide/restore/requests.ts";
import {
  type CustomObject,
  hasOwnStatus,
  type RestoreCrd,
  type RestoreItem,
  volumeUpdateFor,
  withLatest,
} from "../../observe/restore.ts";

/** An API version to write through. */
interface Route {
  readonly resource: Resource<CustomObject>;
  readonly hasStatusSubresource: boolean;
}

export class ObjectWriter {
  readonly written = new Map<RestoreItem, CustomObject>();
  readonly #client: Client;
  readonly #stagings: ReadonlyMap<RestoreCrd | undefined, Version | undefined>;

  constructor(client: Client, { stagings }: RestorePlan) {
    this.#client = client.with({ fieldManager: stagingManager });
    this.#stagings = stagings;
  }

  exists(item: RestoreItem): boolean {
    return item.live !== undefined || this.written.has(item);
  }

  async create(item: RestoreItem, { skipsStaging = false } = {}): Promise<void> {
    const volume = await volumeUpdateFor(this.#client, item);
    if (volume) await this.#client.update(PersistentVolume, volume);
    const staging = skipsStaging ? undefined : this.#routes(item).staging;
    this.written.set(item, await this.#client.create((staging ?? item).resource, createBody(item, this.written)));
    if (staging === undefined) await this.#writeStatus(item);
  }

  /** A status that someone has written since the object was created is newer than the saved one, and stays. */
  async restoreStatus(item: RestoreItem): Promise<void> {
    const { live, saved } = item;
    const isWritten = live && managedFieldsOf(live).some(({ subresource }) => subresource === "status");
    if (!isWritten && !sameJson(live?.status, saved.status)) await this.#writeStatus(item);
  }

  addFields(item: RestoreItem): Promise<void> {
    const client = this.#client.with({ fieldManager: addedFieldsManager });
    return this.#update(item, async (now, { resource, hasStatusSubresource }) => {
      const { value, added } = withSavedFields(now, item);
      if (added.length === 0) return;
      const written = await client.update(resource, value as unknown as CustomObject);
      if (hasStatusSubresource && !sameJson(written.status, value.status))
        await client.update(resource, { ...written, status: value.status }, { subresource: "status" });
    });
  }

  patchMetadata(
    item: RestoreItem,
    patchOf: (now: CustomObject, item: RestoreItem, written: Written) => MetadataPatch | undefined,
  ): Promise<void> {
    return this.#update(item, async (now, { resource }) => {
      const patch = patchOf(now, item, this.written);
      if (patch) this.written.set(item, await this.#client.patch(resource, now.metadata, "merge", patch));
    });
  }

  /** The real version as it is during the restore, and the staging version if the CRD has gained one. */
  #routes({ target, resource }: RestoreItem): { real: Route; staging?: Route } {
    const version = this.#stagings.get(target);
    const isAdded = target && version === stagingVersion;
    const hasStatusSubresource = Boolean(((!isAdded && version) || target?.version)?.subresources?.status);
    return {
      real: { resource, hasStatusSubresource },
      staging: isAdded ? { resource: resourceOf(target.crd, version.name), hasStatusSubresource: false } : undefined,
    };
  }

  /** Writes through the real version, or through the staging version if validation refuses that. */
  #update(item: RestoreItem, write: (now: CustomObject, route: Route) => Promise<void>): Promise<void> {
    const { real, staging } = this.#routes(item);
    return withLatest(this.#client, item, this.written.get(item) ?? item.live, (now) =>
      write(now, real).catch((error: unknown) => {
        if (staging === undefined || !hasCode(error, 422)) throw error;
        return write(now, staging);
      }),
    );
  }

  async #writeStatus(item: RestoreItem): Promise<void> {
    if (!hasOwnStatus(item) || !this.#routes(item).real.hasStatusSubresource) return;
    const { metadata, status } = item.saved;
    const patch = [{ op: "add", path: "/status", value: status }];
    this.written.set(item, await this.#client.patch(item.resource, metadata, "json", patch, { subresource: "status" }));
  }
}
