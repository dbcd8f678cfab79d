import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { ApiError, hasCode, ignoring } from "../../../kube/errors.ts";
import { managedFieldsForPatch } from "../../../kube/objects/managed-fields.ts";
import type { Resource } from "../../../kube/objects/object.ts";
import type { Entry } from "../api/entry.ts";
import { fieldManager } from "../api/kind.ts";
import type { Unstructured } from "../api/object.ts";
import type { RenderedPatch } from "../api/patch-types.ts";
import { throwFailure } from "../api/request-failures.ts";
import { targetRefOf } from "../api/target.ts";
import { contentOf, sameContent } from "../decide/content.ts";
import { managedFieldsToHandBack, untrackedRemoval } from "../decide/field-ownership.ts";
import { type ClusterReader, readTarget } from "../observe/cluster-reader.ts";
import type { Plan } from "../plan/plan-entry.ts";
import { predict } from "../plan/predict.ts";

const maxHandBackAttempts = 6;

/** Each write resolves to the stored object. It fails with a 409 if the target has changed since it was read. */
export interface TargetWriter {
  patch(target: Unstructured, entry: Entry, plan: Plan, dryRun?: boolean): Promise<Unstructured>;
  /** Sends the merge patch that turns `target` into `wanted`. */
  rewrite(target: Unstructured, wanted: Unstructured): Promise<Unstructured>;
  apply(target: Unstructured, entry: Entry, patch: RenderedPatch, dryRun: boolean): Promise<Unstructured>;
  /** Gives up ownership of the fields that would make Helm's next upgrade conflict. Every other write ends with this. */
  handBack(target: Unstructured): Promise<Unstructured>;
}

/** Writes to the API server as the same user that `reader` reads as. */
export class ClusterWriter implements TargetWriter {
  readonly #reader: ClusterReader;
  readonly #client: Client;

  constructor(reader: ClusterReader) {
    this.#reader = reader;
    this.#client = reader.client.with({ fieldManager });
  }

  async patch(target: Unstructured, entry: Entry, { patch, predicted }: Plan, dryRun = false): Promise<Unstructured> {
    if (patch.type === "apply") return this.apply(target, entry, patch, dryRun);
    // The server has no strategic merge for custom resources.
    if (patch.type === "strategic" && (await this.#reader.schema(target)).custom)
      return this.rewrite(target, predicted, dryRun, patch.template);
    return this.#send(target, { ...patch, type: patch.type }, dryRun);
  }

  rewrite(target: Unstructured, wanted: Unstructured, dryRun = false, template = ""): Promise<Unstructured> {
    const body = mergePatchBetween(contentOf(target), contentOf(wanted));
    return this.#send(target, { type: "merge", body, template }, dryRun);
  }

  async apply(target: Unstructured, { manager }: Entry, patch: RenderedPatch, dryRun: boolean): Promise<Unstructured> {
    const removal = untrackedRemoval(target, manager, patch.body);
    if (removal !== undefined && dryRun)
      return this.rewrite(target, await predict(removal.remaining, patch, this.#reader), true, patch.template);
    const resource = await this.#reader.resolve(target);
    const current = removal === undefined ? target : await this.#setManagedFields(target, removal.managedFields);
    const { name, namespace, uid, resourceVersion } = current.metadata;
    // The UID stops the server from creating a target that has just been deleted.
    const body = withMetadata(patch, { name, namespace, uid, resourceVersion }) as Unstructured;
    const client = this.#client.with({ fieldManager: manager });
    const result = await this.#resultOf(client.apply(resource, body, { force: true, dryRun }), target, resource, patch);
    return dryRun ? result : this.handBack(result, target);
  }

  /**
   * A target's controller often writes between a patch and its hand-back, so a conflict is retried here, where `before`
   * is known. The result never includes that other write, which would be mistaken for ours. It is then just out of date.
   */
  handBack(target: Unstructured, before?: Unstructured): Promise<Unstructured> {
    return retryingConflicts(before === undefined ? 1 : maxHandBackAttempts, async (isRepeat) => {
      const current = isRepeat ? await readTarget(this.#reader, targetRefOf(target)) : target;
      if (current?.metadata.uid !== target.metadata.uid) return target;
      const managedFields = managedFieldsToHandBack(current, before);
      if (managedFields === undefined) return target;
      const result = await this.#setManagedFields(current, managedFields);
      return sameContent(target, result) ? result : target;
    });
  }

  async #setManagedFields(target: Unstructured, entries: readonly JsonObject[]): Promise<Unstructured> {
    const resource = await this.#reader.resolve(target);
    const body = {
      metadata: { resourceVersion: target.metadata.resourceVersion, managedFields: managedFieldsForPatch(entries) },
    };
    const sent = this.#client.patch(resource, target.metadata, "merge", body);
    return this.#resultOf(sent, target, resource, { type: "merge", body, template: "" });
  }

  async #send(
    target: Unstructured,
    patch: RenderedPatch & { type: "json" | "merge" | "strategic" },
    dryRun: boolean,
  ): Promise<Unstructured> {
    const resource = await this.#reader.resolve(target);
    const { resourceVersion } = target.metadata;
    // `test` operations have passed in memory on this version, and the server fails them on any text with < or & in it.
    const body = Array.isArray(patch.body)
      ? [
          ...patch.body.filter(({ op }) => op !== "test"),
          { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion },
        ]
      : withMetadata(patch, { resourceVersion });
    // A revert has no template, and may restore a field that the kind has lost since.
    const options = { dryRun, strict: patch.template !== "" };
    const sent = this.#client.patch(resource, target.metadata, patch.type, body, options).catch(async (error) => {
      // The server runs a JSON Patch before it compares versions, so a conflict can arrive as a 422.
      if (patch.type !== "json" || !hasCode(error, 422)) throw error;
      const now = await this.#client.get(resource, target.metadata);
      throw now?.metadata.resourceVersion === resourceVersion ? error : conflict();
    });
    const result = await this.#resultOf(sent, target, resource, patch);
    return dryRun ? result : this.handBack(result, target);
  }

  async #resultOf(
    sent: Promise<object>,
    target: Unstructured,
    resource: Resource,
    patch: RenderedPatch,
  ): Promise<Unstructured> {
    const { namespace } = target.metadata;
    const request = { user: this.#reader.user, verb: "patch", resource, namespace, patch, target };
    const result = await sent.catch(ignoring(404)).catch(throwFailure(request));
    if (result === undefined) throw conflict();
    return result as Unstructured;
  }
}

function withMetadata({ body }: RenderedPatch, fields: JsonObject): JsonObject {
  const patch = isJsonObject(body) ? body : {};
  return { ...patch, metadata: { ...(isJsonObject(patch.metadata) && patch.metadata), ...fields } };
}

function conflict(): ApiError {
  return new ApiError("patch the target", 409, "it has changed since it was read");
}
