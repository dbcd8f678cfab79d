/** Describes each changed object of a diff, hiding values that may come from Secrets. */

import type { JsonObject } from "../../../formats/json.ts";
import { changesBetween } from "../../../formats/patch/field-changes.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { isMadeFromValue, isSecret } from "../../../kube/objects/secrets.ts";
import type { Entry } from "../../../runtime/overlay/layer.ts";
import { comparable, idOf, type StoredObject } from "../../../runtime/overlay/objects.ts";
import type { Overlay } from "../../../runtime/overlay/overlay.ts";
import { describeChanges } from "../../../runtime/target-writes/describe-changes.ts";
import { orphanedCount } from "../api/ownership-annotation.ts";
import { withoutOwnership } from "../decide/fields/ownership-metadata.ts";
import { isEmpty } from "../decide/fields/split.ts";
import type { Redaction } from "./redaction.ts";

/** With no `redaction`, all is shown. */
export async function describeEffects(overlay: Overlay, redaction: Redaction | undefined): Promise<string[]> {
  const values = overlay.shared.live.secretTexts();
  const texts: string[] = [];
  const idOfEntry = ({ resource, ref }: Entry): string => idOf(resource, ref);
  for (const entry of overlay.layer.entries().sort((left, right) => (idOfEntry(left) < idOfEntry(right) ? -1 : 1))) {
    const { live: before, object: after } = entry;
    const object = after ?? before;
    if (object === undefined) continue;
    const isRecreated = before !== undefined && after !== undefined && before.metadata.uid !== after.metadata.uid;
    const isFed = redaction?.ownerKeys.some((key) => [before, after].some((one) => one?.metadata.annotations?.[key]));
    const mayShow =
      redaction && (isFed || isSecret(object)) ? (key: string) => redaction.program.includes(key) : undefined;
    const name = keyOf(object.metadata)
      .split("/")
      .map((part) => (isFed && !mayShow?.(part) && isMadeFromValue(part, values) ? "(hidden)" : part))
      .join("/");
    const isWhole = before === undefined || after === undefined || isRecreated;
    const schema = await overlay.schemaOf(object);
    const changes = changesBetween(contentOf(before, isWhole), contentOf(after, isWhole), schema?.root);
    const verb = isRecreated ? "delete and create" : !before ? "create" : !after ? "delete" : "change";
    const isOrphaned = after !== undefined && orphanedCount(after) > orphanedCount(before);
    if (isOrphaned) texts.push(`${object.kind} ${name} (loses its row, and stays)`);
    if (isWhole || changes.length > 0)
      texts.push([`${object.kind} ${name} (${verb})`, ...describeChanges(changes, mayShow)].join("\n"));
  }
  return texts;
}

/** Leaves out the status of an object that is created or deleted (`isWhole`). */
function contentOf(object: StoredObject | undefined, isWhole: boolean): JsonObject {
  if (object === undefined) return {};
  const { apiVersion: _, kind: __, metadata: all, status, ...rest } = withoutOwnership(comparable(object));
  const names = ["name", "namespace", "uid", "creationTimestamp"];
  const metadata = Object.entries(all as JsonObject).filter(([key, value]) => !names.includes(key) && !isEmpty(value));
  return {
    ...(metadata.length > 0 && { metadata: Object.fromEntries(metadata) }),
    ...rest,
    ...(!isWhole && status && { status }),
  };
}
