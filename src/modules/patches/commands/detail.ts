/** What the page of one Patch shows in `keelson ui`. It gives no template and no value, and reads no revert record. */
import { ownValue } from "../../../formats/json.ts";
import { selectorText } from "../../../formats/selector.ts";
import { type KubeObject, keyOf, type ObjectRef, refOf } from "../../../kube/objects/object.ts";
import { currentCondition } from "../../../runtime/status/conditions.ts";
import {
  type DetailContext,
  MissingError,
  readable,
  type Unreadable,
  valueOr,
} from "../../../runtime/status/detail.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { type Entry, parseEntries } from "../api/entry.ts";
import { Patch, serviceAccountOf } from "../api/kind.ts";
import { candidateQuery, namedTarget, selects, type TargetSelector } from "../api/target.ts";
import { patchHealth } from "../status/health.ts";
import { type WrittenFields, writtenFields } from "./written-fields.ts";

export interface TargetDetail extends ObjectRef, WrittenFields {
  /** `Unconfirmed` means that the Patch's status does not show whether this target is in sync. */
  readonly state: "Failed" | "Unconfirmed" | "InSync";
  readonly message?: string;
}

export interface EntryDetail {
  readonly name: string;
  /** Which objects it selects, in words. Absent if the entry is invalid. */
  readonly selects?: string;
  readonly kind?: string;
  readonly type?: string;
  readonly sources: readonly string[];
  /** A failure of the entry as a whole. */
  readonly failure?: string;
  /** As the operator has reported them for this spec. */
  readonly counts?: { readonly matched: number; readonly inSync: number; readonly failed: number };
  /** Those that fail come first. They are listed even if the others are unreadable. */
  readonly targets: readonly TargetDetail[];
  readonly unreadable?: Unreadable;
}

export interface PatchDetail {
  readonly health: Health;
  readonly serviceAccount: string;
  readonly deletionPolicy: string;
  readonly entries: readonly EntryDetail[];
}

export async function readPatchDetail(context: DetailContext, ref: ObjectRef): Promise<PatchDetail> {
  context.watch({ ...Patch, ...ref });
  const patch = await context.client.get(Patch, ref);
  if (patch === undefined) throw new MissingError(`There is no Patch ${keyOf(ref)}.`);
  const { valid, invalid } = parseEntries(patch);
  return {
    health: patchHealth(patch),
    serviceAccount: serviceAccountOf(patch).name,
    deletionPolicy: patch.spec?.deletionPolicy ?? "Retain",
    entries: [
      ...[...invalid].map(([name, { message }]) => ({ name, failure: message, sources: [], targets: [] })),
      ...(await Promise.all(valid.map((entry) => readEntry(context, patch, entry)))),
    ],
  };
}

async function readEntry(context: DetailContext, patch: Patch, entry: Entry): Promise<EntryDetail> {
  const listed = await readable(listTargets(context, entry.targets));
  const objects = valueOr(listed, []);
  const status = currentCondition(patch, "Ready") === undefined ? undefined : patch.status;
  const { reconciler, ...failing } = ownValue(status?.patchStatuses ?? {}, entry.name) ?? {};
  const summary = ownValue(status?.summary ?? {}, entry.name);
  const counts = summary && {
    matched: Number(summary.matched ?? 0),
    inSync: Number(summary.inSync ?? 0),
    failed: Number(summary.failed ?? 0),
  };
  // The status names only some failing targets, and none that is in sync. So the counts have to add up.
  const isConfirmed =
    reconciler === undefined &&
    !patch.spec?.suspend &&
    counts?.matched === objects.length &&
    counts.failed === Object.keys(failing).length;

  const byKey = new Map(objects.map((one) => [`${one.metadata.namespace ?? ""}/${one.metadata.name}`, one]));
  const targets = [...new Set([...Object.keys(failing), ...byKey.keys()])].map((key): TargetDetail => {
    const [object, failure] = [byKey.get(key), failing[key]];
    return {
      ...refOf(key.replace(/^\//, "")),
      ...(object === undefined ? { fields: [], otherFields: 0 } : writtenFields(object, entry)),
      state: failure ? "Failed" : isConfirmed ? "InSync" : "Unconfirmed",
      message: failure?.[0]?.message,
    };
  });
  return {
    name: entry.name,
    selects: describeSelector(entry.targets),
    kind: entry.targets.kind,
    type: entry.type,
    sources: entry.sources.map(({ kind, name }) => `${kind} ${name.source}`),
    failure: reconciler?.[0]?.message,
    counts,
    targets,
    unreadable: listed.is === "read" ? undefined : listed,
  };
}

async function listTargets({ client, watch }: DetailContext, selector: TargetSelector): Promise<KubeObject[]> {
  const resource = await client.discovery.resolve(selector);
  const query = { ...candidateQuery(selector), namespace: resource.namespaced ? selector.namespace : undefined };
  watch({ ...resource, ...query });
  const named = namedTarget(selector, resource.namespaced);
  const found = named
    ? [await client.get(resource, named)]
    : await client.list(resource, { ...query, metadataOnly: true });
  return found.flatMap((object) => (object && selects(selector, object) ? [object] : []));
}

function describeSelector({ kind, namespace, name, labelSelector, annotationSelector }: TargetSelector): string {
  const [labels, annotations] = [labelSelector, annotationSelector].map((one) => selectorText(one ?? {}));
  return [
    name === undefined ? `Every ${kind}` : `${kind} ${name}`,
    namespace && `in ${namespace}`,
    labels && `with the labels ${labels}`,
    annotations && `with the annotations ${annotations}`,
  ]
    .filter(Boolean)
    .join(" ");
}
