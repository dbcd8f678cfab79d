/** The decisions of the check that precedes a restore. */

import type { Json } from "../../../../formats/json.ts";
import { asJson, hasWebhook, schemaOf, storageVersionOf, type Version } from "../../api/crd.ts";
import { pathText } from "../../api/path.ts";
import { childOf, empty } from "../../api/schema.ts";
import { stagingFor } from "../../api/staging.ts";
import { controllersIn } from "../../observe/controllers.ts";
import {
  type AbsentChild,
  describeItem,
  hasOwnStatus,
  type RestoreCrd,
  type RestoreItem,
} from "../../observe/restore.ts";
import { pruneAndDefault } from "../../schema/prune.ts";
import { conforms } from "../../schema/validate.ts";
import { contentWriteOf } from "./plan.ts";
import { isWellFormed, withSavedFields } from "./requests.ts";

/** Why an object cannot be written as it is. */
export interface Refusal {
  readonly text: string;
  /** The CRD's schema refuses it, as opposed to admission, RBAC or a quota. */
  readonly isBySchema: boolean;
}

/** Throws if the live schema would prune saved values, which the API server would drop with no error. */
export function refusePruning(items: readonly RestoreItem[], addsFields: boolean): void {
  const losses = items.flatMap((item) => {
    const { target, saved, live } = item;
    if (!contentWriteOf(item, addsFields) || target === undefined || target.crd.spec.preserveUnknownFields) return [];
    const { crd, version } = target;
    const written = live ? withSavedFields(live, item).value : asJson(saved);
    const versions = hasWebhook(crd) ? [version] : [...new Set([version, storageVersionOf(crd)])];
    return versions
      .flatMap((one) => pruneAndDefault(written, schemaOf(one)).pruned)
      .map((path) => `${describeItem(item)} ${pathText(path)}`);
  });
  if (losses.length === 0) return;
  const more = losses.length > 5 ? ` and ${losses.length - 5} more` : "";
  throw new Error(
    `nothing was restored, as the live schema would prune ${losses.slice(0, 5).join(", ")}${more}; first apply a CRD that declares them`,
  );
}

/** What the CRD's schema refuses in the parts of an object that the API server cannot be asked about. */
export function offlineRefusal(item: RestoreItem): Refusal | undefined {
  const { target, saved, action } = item;
  if (target === undefined) return undefined;
  if (target.live === undefined) {
    const text = "a value has another type than its CRD declares, or a list repeats a key";
    return isWellFormed(asJson(saved), target.version) ? undefined : { text, isBySchema: true };
  }
  // The API server ignores the status of an object that it is asked to create.
  if (action !== "create" || !hasOwnStatus(item)) return undefined;
  const schema = schemaOf(target.version);
  const status = pruneAndDefault(asJson(saved), schema).value.status as Json;
  const isValid = conforms(status, childOf(schema, "status") ?? empty) !== false;
  return isValid ? undefined : { text: "its status breaks a rule of its CRD", isBySchema: true };
}

/** The reason to leave a refused object out. `undefined` if it is to be written under a relaxed schema instead. */
export function reasonToSkip(
  { target, action, saved }: RestoreItem,
  refusal: Refusal,
  allowsInvalid: boolean,
): string | undefined {
  // With a conversion webhook, the relaxed schema still checks types.
  const canRelax =
    refusal.isBySchema && target && (!hasWebhook(target.crd) || isWellFormed(asJson(saved), target.version));
  if (canRelax && (allowsInvalid || target.isNew || action === "resume")) return undefined;
  return `${refusal.text}${canRelax ? "; --allow-invalid brings it back as it was" : ""}`;
}

/** `items` are the CRD's objects that go ahead, and `invalid` those that need a relaxed schema. */
export function chooseStaging(
  target: RestoreCrd,
  items: readonly RestoreItem[],
  invalid: ReadonlySet<RestoreItem>,
): Version | undefined {
  const toCreate = items.filter(({ action }) => action === "create");
  return stagingFor(target.live ?? target.crd, target.version, {
    writesStatus: toCreate.some(hasOwnStatus),
    writesInvalid: items.some((item) => invalid.has(item)) || (target.live === undefined && toCreate.length > 0),
    hasObjects: target.objects.size > 0,
  });
}

/** The objects of one CRD that a controller could see before they are complete. */
export interface Race {
  readonly namespaces: ReadonlySet<string | undefined>;
  /** The field managers that look like controllers of those objects. */
  readonly controllers: readonly string[];
  /** What a controller could do, and the way around it. */
  readonly explanation: string;
}

/** What can arrive after an object: children that the backup lacks, references to its new UID, and its status. */
export function raceFor(
  target: RestoreCrd,
  staging: Version | undefined,
  toCreate: readonly RestoreItem[],
  absent: ReadonlyMap<RestoreItem, AbsentChild>,
): Race | undefined {
  const withLateStatus = (staging ?? target.version).subresources?.status ? toCreate.filter(hasOwnStatus) : [];
  const exposed = [
    ...toCreate.filter((item) => absent.has(item)),
    ...withLateStatus,
    ...toCreate.filter(({ children }) => children.length > 0),
  ];
  const [example] = exposed;
  if (example === undefined) return undefined;

  const related = exposed.flatMap((item) => [item, ...item.children]).map(({ saved }) => saved);
  const ofAbsent = exposed.flatMap((item) => absent.get(item)?.controllers ?? []);
  // The backup shows who the controller was. If even the CRD is gone, that is no sign that it still runs.
  const controllers = target.isNew
    ? []
    : [...new Set([...controllersIn([...related, ...target.objects.values()]), ...ofAbsent])];

  const child = absent.get(example);
  const ownGap = withLateStatus.length > 0 ? "its status is back" : "its children are linked to it";
  const gap = child ? `its child ${child.name} is back, which this backup lacks` : ownGap;
  const first = child ? "restore the children's backup first, or " : "";
  return {
    namespaces: new Set(exposed.map(({ saved }) => saved.metadata.namespace)),
    controllers,
    explanation: `could act on ${describeItem(example)} before ${gap}, and provision it afresh; ${first}stop the controller, then run this with --allow-race`,
  };
}
