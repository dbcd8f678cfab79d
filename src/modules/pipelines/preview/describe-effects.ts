/** Describes each changed object of a diff, hiding values that may come from Secrets. */

import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { changesBetween } from "../../../formats/patch/field-changes.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import { describeChanges } from "../../../runtime/target-writes/describe-changes.ts";
import type { LiveObject } from "../api/objects.ts";
import { readAnnotations } from "../api/ownership-annotation.ts";
import { comparable, type DryRunCluster, type Effect } from "../cluster/dry-run-cluster.ts";
import { withoutOwnership } from "../decide/fields/ownership-metadata.ts";
import { isEmpty } from "../decide/fields/split.ts";
import type { Redaction } from "./redaction.ts";

/** A Secret's value that is shorter than this hides a name only if it equals the whole name. */
const minSubstringLength = 4;

/** With no `redaction`, all is shown. */
export async function describeEffects(
  effects: readonly Effect[],
  cluster: DryRunCluster,
  redaction: Redaction | undefined,
): Promise<string[]> {
  const values = cluster
    .objects()
    .flatMap((object) => (isSecret(object) && isJsonObject(object.data) ? Object.values(object.data) : []))
    .flatMap((value) => [String(value), Buffer.from(String(value), "base64").toString().trim()])
    .map((text) => text.toLowerCase());
  const isSecretValue = (name: string): boolean =>
    values.some((value) => (value.length < minSubstringLength ? name === value : name.includes(value)));
  const texts: string[] = [];
  for (const effect of effects) {
    const { before, after, isRecreated } = effect;
    const object = after ?? before;
    if (object === undefined) continue;
    const isFed = redaction?.ownerKeys.some((key) => [before, after].some((one) => one?.metadata.annotations?.[key]));
    const mayShow =
      redaction && (isFed || isSecret(object)) ? (key: string) => redaction.program.includes(key) : undefined;
    const name = keyOf(object.metadata)
      .split("/")
      .map((part) => (isFed && !mayShow?.(part) && isSecretValue(part) ? "(hidden)" : part))
      .join("/");
    const isWhole = before === undefined || after === undefined || isRecreated;
    const schema = await cluster.as(undefined).schema(object);
    const changes = changesBetween(contentOf(before, isWhole), contentOf(after, isWhole), schema?.root);
    const verb = isRecreated ? "delete and create" : !before ? "create" : !after ? "delete" : "change";
    const isOrphaned = after !== undefined && orphanedCount(after) > orphanedCount(before);
    if (isOrphaned) texts.push(`${object.kind} ${name} (loses its row, and stays)`);
    if (isWhole || changes.length > 0)
      texts.push([`${object.kind} ${name} (${verb})`, ...describeChanges(changes, mayShow)].join("\n"));
  }
  return texts;
}

function orphanedCount(object: LiveObject | undefined): number {
  return object === undefined ? 0 : readAnnotations(object).filter(({ annotation }) => annotation.orphaned).length;
}

/** Leaves out the status of an object that is created or deleted (`isWhole`). */
function contentOf(object: LiveObject | undefined, isWhole: boolean): JsonObject {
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
