/** Writing an object's status. */
import { sameJson } from "../../formats/json.ts";
import type { Client } from "../../kube/client/client.ts";
import { retryingConflicts } from "../../kube/client/conflicts.ts";
import { ignoring } from "../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../kube/objects/object.ts";
import { type Status, setConditions, statusOf } from "./conditions.ts";
import { NotStoredError } from "./write-errors.ts";

const maxAttempts = 5;

/**
 * Replaces the whole status if it differs, and resolves to the object as stored. It fails with a 409 unless the object is
 * still at the version that was read. A server-side apply would not do: it leaves the conditions of a replaced operator.
 */
export async function writeStatus<T extends KubeObject>(client: Client, object: T, status: object): Promise<T> {
  const { apiVersion, kind, metadata, status: stored } = object as T & { status?: object };
  if (sameJson(status, stored)) return object;
  const operations = [
    { op: "replace", path: "/metadata/resourceVersion", value: metadata.resourceVersion },
    { op: "add", path: "/status", value: status },
  ];
  return client.patch<T>({ apiVersion, kind }, metadata, "json", operations, { subresource: "status" });
}

/** Merges conditions into the status of a built-in kind, most of which another controller writes. */
export function patchConditions<T extends KubeObject>(
  client: Client,
  { apiVersion, kind, metadata }: T,
  conditions: readonly object[],
  precondition: { readonly uid: string } | { readonly resourceVersion: string },
): Promise<T> {
  const patch = { metadata: precondition, status: { conditions } };
  return client.patch<T>({ apiVersion, kind }, metadata, "strategic", patch, { subresource: "status" });
}

/**
 * Sets `Ready` to `False` and keeps the rest of the status. The object may have been edited since it was read, but a new
 * object of the same name is left alone.
 */
export async function writeNotReady(
  client: Client,
  object: KubeObject,
  reason: string,
  message: string,
): Promise<void> {
  const { apiVersion, kind, metadata } = object;
  const { generation: observedGeneration } = metadata;
  await retryingConflicts(maxAttempts, async (isRepeat) => {
    const current = isRepeat ? await client.get({ apiVersion, kind }, metadata) : object;
    if (current?.metadata.uid !== metadata.uid) return;
    const previous = statusOf(current);
    const ready = { type: "Ready", status: "False", reason, message, observedGeneration } as const;
    const conditions = setConditions(previous.conditions, [ready], Date.now());
    const status = { ...previous, observedGeneration, conditions };
    assertReadyStored(status, await writeStatus(client, current, status).catch(ignoring(404)));
  });
}

/** Throws if the server stored another `Ready` status than was written, as its readers would then be misled. */
export function assertReadyStored(status: Status, stored: KubeObject | undefined): void {
  const readyIn = ({ conditions }: Status): string | undefined =>
    conditions?.find(({ type }) => type === "Ready")?.status;
  if (stored === undefined || readyIn(status) === readyIn(statusOf(stored))) return;
  const what = `the Ready condition of ${stored.kind} ${keyOf(stored.metadata)} is not stored as written`;
  throw new NotStoredError(`${what}: a mutating webhook or policy changes it; have it leave the status alone`);
}

/** Whether two versions of an object differ in nothing that its controller acts on. */
export function differOnlyInStatus(left: KubeObject, right: KubeObject): boolean {
  const bare = ({ metadata }: KubeObject): object => ({ ...metadata, resourceVersion: "", managedFields: undefined });
  return left.metadata.generation !== undefined && sameJson(bare(left), bare(right));
}
