import { type JsonObject, sameJson } from "../../formats/json.ts";
import { headBytes } from "../../formats/text.ts";
import type { Client } from "../../kube/client/client.ts";
import { retryingConflicts } from "../../kube/client/conflicts.ts";
import { ignoring } from "../../kube/errors.ts";
import { type Kind, type KubeObject, keyOf } from "../../kube/objects/object.ts";
import type { ConditionReport, StatusReport } from "../queue/outcome.ts";
import { transitionTime } from "./conditions.ts";
import { NotStoredError } from "./write-errors.ts";

export interface Condition extends ConditionReport {
  readonly lastTransitionTime: string;
  readonly observedGeneration?: number;
}

export interface Status {
  readonly conditions?: readonly Condition[];
  readonly observedGeneration?: number;
}

const maxMessageBytes = 4096;
const maxStatusAttempts = 5;

export function statusOf(object: KubeObject): Status {
  return (object as { status?: Status }).status ?? {};
}

/**
 * The status to apply for `report`, or `undefined` if the object already says the same. Conditions of types outside
 * `ownTypes` are other writers': they are neither compared nor sent.
 */
export function statusToApply(
  object: KubeObject,
  report: StatusReport,
  ownTypes: readonly string[],
  nowMs: number,
): Status | undefined {
  const { conditions: existing = [], observedGeneration: seenGeneration, ...existingFields } = statusOf(object);
  const { generation } = object.metadata;
  const conditions = report.conditions.map(({ type, status, reason, message = "" }) => {
    const lastTransitionTime = transitionTime(existing, { type, status }, nowMs);
    const observedGeneration = generation;
    return {
      type,
      status,
      reason,
      message: headBytes(message, maxMessageBytes),
      lastTransitionTime,
      observedGeneration,
    };
  });
  const fields: JsonObject = report.fields ?? existingFields;
  const isOwn = ({ type }: Condition): boolean =>
    ownTypes.includes(type) || conditions.some((own) => own.type === type);
  const byType = (all: readonly Condition[]): object => Object.fromEntries(all.map((one) => [one.type, one]));
  const unchanged =
    seenGeneration === generation &&
    sameJson(fields, existingFields) &&
    sameJson(byType(conditions), byType(existing.filter(isOwn)));
  return unchanged ? undefined : { ...fields, conditions, observedGeneration: generation };
}

/**
 * Applies `status` to `object` however that has changed meanwhile, but never to a successor of the same name. On a custom
 * kind's status the server ignores the UID, so the version is what tells them apart.
 */
export async function applyStatus(client: Client, kind: Kind, object: KubeObject, status: Status): Promise<void> {
  await retryingConflicts(maxStatusAttempts, async (isRepeat) => {
    const current = isRepeat ? await client.get(kind, object.metadata) : object;
    if (current === undefined || current.metadata.uid !== object.metadata.uid) return;
    const { name, namespace, resourceVersion } = current.metadata;
    const stored = await client
      .apply(kind, { metadata: { name, namespace, resourceVersion }, status }, { subresource: "status", force: true })
      .catch(ignoring(404));
    assertReadyStored(status, stored);
  });
}

/** Throws if the answer to a write of `status` says otherwise about `Ready`, as its readers would then be misled. */
export function assertReadyStored(status: Status, stored: KubeObject | undefined): void {
  const readyIn = ({ conditions }: Status): string | undefined =>
    conditions?.find(({ type }) => type === "Ready")?.status;
  if (stored === undefined || readyIn(status) === readyIn(statusOf(stored))) return;
  const what = `the Ready condition of ${stored.kind} ${keyOf(stored.metadata)} is not stored as written`;
  throw new NotStoredError(`${what}: a mutating webhook or policy changes it; have it leave the status alone`);
}

/**
 * Replaces the whole status, if the object is still at the version read. For a kind taken over from another operator:
 * an apply would leave that one's conditions there for ever.
 */
export function replaceStatus<T extends KubeObject>(
  client: Client,
  { apiVersion, kind, metadata }: T,
  status: object,
): Promise<T> {
  const operations = [
    { op: "replace", path: "/metadata/resourceVersion", value: metadata.resourceVersion },
    { op: "add", path: "/status", value: status },
  ];
  return client.patch<T>({ apiVersion, kind }, metadata, "json", operations, { subresource: "status" });
}

/** Whether two versions of an object differ in nothing that its controller acts on. */
export function differOnlyInStatus(left: KubeObject, right: KubeObject): boolean {
  const bare = ({ metadata }: KubeObject): object => ({ ...metadata, resourceVersion: "", managedFields: undefined });
  return left.metadata.generation !== undefined && sameJson(bare(left), bare(right));
}
