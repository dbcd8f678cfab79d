/** Reads and writes as one ServiceAccount. Nothing here is cached, so a revoked right ends access at once. */
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ApiError, hasCode, ignoring } from "../../../kube/errors.ts";
import { asPatch } from "../../../kube/objects/managed-fields.ts";
import { groupOf, type Kind, type Resource } from "../../../kube/objects/object.ts";
import type { Schemas } from "../../../runtime/targets/schemas.ts";
import type { Entry } from "../api/entry.ts";
import { asResult, Failure } from "../api/failure.ts";
import { refused, unreachable } from "../api/request-failures.ts";
import { type TargetRef, targetRefOf } from "../api/target.ts";
import { contentOf, type Draft, predict, sameContent } from "../decide/apply-in-memory.ts";
import { entriesToHandBack, fieldManager, hiddenWithdrawal } from "../decide/field-ownership.ts";
import { listWithinLimit } from "../observe/limited-list.ts";
import type { Read, Subject, World } from "../observe/object-reader.ts";
import { schemaOf } from "../observe/schemas.ts";
import type { Plan } from "../plan/plan-entry.ts";

const maxHandBackConflicts = 5;

/** Each write is on condition that the target is still at the version read, and resolves to the result. */
export interface Writer {
  patch(target: Subject, entry: Entry, plan: Plan, dryRun?: boolean): Promise<Subject>;
  /** Makes the target into `wanted`. */
  rewrite(target: Subject, wanted: Subject): Promise<Subject>;
  apply(target: Subject, entry: Entry, draft: Draft, dryRun: boolean): Promise<Subject>;
  /** Gives up the fields that would make the next upgrade by Helm conflict. Each of the other writes ends with this. */
  handBack(target: Subject): Promise<Subject>;
}

export class Account implements Writer {
  readonly user: string;
  readonly world: World;
  readonly #client: Client;

  constructor(client: Client, schemas: Schemas, user: string, signal?: AbortSignal) {
    this.user = user;
    this.#client = client.with({ as: user, fieldManager, signal });
    this.world = {
      signal,
      resolve: (kind) => this.#resolve(kind),
      read: (read) => this.#read(read),
      schema: (kind) => schemaOf(kind, schemas),
    };
  }

  async get(ref: TargetRef): Promise<Subject | undefined> {
    const { namespace, name } = ref;
    const resource = await this.#resolve(ref);
    return (await this.#read({ resource, namespace, name, computed: { namespace: false, name: false } }))[0];
  }

  /** The target under another version of its group; `undefined` if none has its kind, so that it must be gone. */
  async underServedVersion(ref: TargetRef): Promise<TargetRef | undefined> {
    for (const apiVersion of await this.#client.discovery.versionsOf(groupOf(ref))) {
      const found = await this.#resolve({ ...ref, apiVersion }).catch(asResult);
      if (!(found instanceof Failure)) return { ...ref, apiVersion };
      if (found.reason !== "KindNotFound") throw found;
    }
    return undefined;
  }

  async patch(target: Subject, entry: Entry, { draft, predicted }: Plan, dryRun = false): Promise<Subject> {
    if (draft.type === "apply") return this.apply(target, entry, draft, dryRun);
    // The server has no strategic merge for custom resources.
    if (draft.type === "strategic" && (await this.world.schema(target)).custom)
      return this.rewrite(target, predicted, dryRun, draft.template);
    return this.#send(target, { ...draft, type: draft.type }, dryRun);
  }

  rewrite(target: Subject, wanted: Subject, dryRun = false, template = ""): Promise<Subject> {
    const body = mergePatchBetween(contentOf(target), contentOf(wanted));
    return this.#send(target, { type: "merge", body, template }, dryRun);
  }

  async apply(target: Subject, { manager }: Entry, draft: Draft, dryRun: boolean): Promise<Subject> {
    const withdrawal = hiddenWithdrawal(target, manager, draft.body);
    if (withdrawal !== undefined && dryRun)
      return this.rewrite(target, await predict(withdrawal.remaining, draft, this.world), true, draft.template);
    const resource = await this.#resolve(target);
    const current = withdrawal === undefined ? target : await this.#setEntries(target, withdrawal.entries);
    const { name, namespace, uid, resourceVersion } = current.metadata;
    // The UID is what stops the server from creating a target that has just been deleted.
    const body = withMetadata(draft, { name, namespace, uid, resourceVersion }) as Subject;
    const client = this.#client.with({ fieldManager: manager });
    const result = await this.#written(client.apply(resource, body, { force: true, dryRun }), target, resource, draft);
    return dryRun ? result : this.handBack(result, target);
  }

  /**
   * A target's controller often writes between a patch and this, so a conflict is retried here, where `before` is known.
   * The result never holds that other write, which would be taken for ours; it is then simply out of date.
   */
  async handBack(target: Subject, before?: Subject): Promise<Subject> {
    let current: Subject | undefined = target;
    for (let conflicts = 0; current?.metadata.uid === target.metadata.uid; conflicts += 1) {
      const entries = entriesToHandBack(current, before);
      if (entries === undefined) break;
      try {
        const result = await this.#setEntries(current, entries);
        return sameContent(target, result) ? result : target;
      } catch (error) {
        if (!hasCode(error, 409) || before === undefined || conflicts >= maxHandBackConflicts) throw error;
      }
      current = await this.get(targetRefOf(target));
    }
    return target;
  }

  async #setEntries(target: Subject, entries: readonly JsonObject[]): Promise<Subject> {
    const resource = await this.#resolve(target);
    const body = { metadata: { resourceVersion: target.metadata.resourceVersion, managedFields: asPatch(entries) } };
    const sent = this.#client.patch(resource, target.metadata, "merge", body);
    return this.#written(sent, target, resource, { type: "merge", body, template: "" });
  }

  async #send(
    target: Subject,
    draft: Draft & { type: "json" | "merge" | "strategic" },
    dryRun: boolean,
  ): Promise<Subject> {
    const resource = await this.#resolve(target);
    const { resourceVersion } = target.metadata;
    // The tests have passed on this very version, and the server's own would fail on any text with a < or an & in it.
    const body = Array.isArray(draft.body)
      ? [
          ...draft.body.filter(({ op }) => op !== "test"),
          { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion },
        ]
      : withMetadata(draft, { resourceVersion });
    // A revert has no template, and may restore a field that the kind has lost since.
    const options = { dryRun, strict: draft.template !== "" };
    const sent = this.#client.patch(resource, target.metadata, draft.type, body, options).catch(async (error) => {
      // The operations of a JSON Patch are tried before its version is compared.
      if (draft.type !== "json" || !(error instanceof ApiError) || error.code !== 422) throw error;
      const now = await this.#client.get(resource, target.metadata);
      throw now?.metadata.resourceVersion === resourceVersion ? error : changedMeanwhile();
    });
    const result = await this.#written(sent, target, resource, draft);
    return dryRun ? result : this.handBack(result, target);
  }

  async #written(sent: Promise<object>, target: Subject, resource: Resource, draft: Draft): Promise<Subject> {
    const attempt = { user: this.user, verb: "patch", resource, namespace: target.metadata.namespace, draft, target };
    const result = await sent.catch(ignoring(404)).catch(refused(attempt));
    if (result === undefined) throw changedMeanwhile();
    return result as Subject;
  }

  #resolve({ apiVersion, kind }: Kind): Promise<Resource> {
    return this.#client.discovery.resolve({ apiVersion, kind }).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw unreachable(error);
      throw new Failure("ApiUnavailable", `cannot discover ${apiVersion}: the server answered ${error.code}`);
    });
  }

  async #read({ resource, namespace, name, computed }: Read): Promise<Subject[]> {
    const attempt = { user: this.user, resource, namespace: computed.namespace ? undefined : namespace };
    if (name === undefined)
      return listWithinLimit(this.#client, resource, namespace)
        .catch(ignoring(404))
        .then((items) => items ?? [], refused({ ...attempt, verb: "list" }));
    const found = await this.#client.get(resource, { namespace, name }).catch(refused({ ...attempt, verb: "get" }));
    return found === undefined ? [] : [found as Subject];
  }
}

function withMetadata({ body }: Draft, fields: JsonObject): JsonObject {
  const patch = isJsonObject(body) ? body : {};
  return { ...patch, metadata: { ...(isJsonObject(patch.metadata) && patch.metadata), ...fields } };
}

function changedMeanwhile(): ApiError {
  return new ApiError("patch the target", 409, "it has changed since it was read");
}
