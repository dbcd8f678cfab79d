import { isJsonObject, isList, type Json, type JsonObject, mapAt, stringifyJson } from "../../../formats/json.ts";
import { headBytes } from "../../../formats/text.ts";
import { lastAppliedAnnotation } from "../../../kube/objects/managed-fields.ts";

export const columnNames = ["Namespace", "Name", "Conditions", "Labels", "Annotations"] as const;

const maxCellBytes = 200;
/** Left out of the table, because it repeats the whole object. */

/** An object's row in a table. Views have no schema, so any field may have any shape. */
export function cellsOf(object: JsonObject): string[] {
  const metadata = mapAt(object, "metadata");
  const { conditions } = mapAt(object, "status");
  const states = (isList(conditions) ? conditions : []).filter(isJsonObject).filter(({ type }) => type !== undefined);
  return [
    textOf(metadata.namespace) || "<none>",
    textOf(metadata.name),
    pairs(states.map((condition) => [textOf(condition.type), condition.status])),
    pairs(Object.entries(mapAt(metadata, "labels"))),
    pairs(Object.entries(mapAt(metadata, "annotations")).filter(([key]) => key !== lastAppliedAnnotation)),
  ];
}

function textOf(value: Json | undefined): string {
  return typeof value === "string" ? value : value === undefined || value === null ? "" : stringifyJson(value);
}

function pairs(entries: readonly (readonly [string, Json | undefined])[]): string {
  return headBytes(entries.map(([key, value]) => `${key}=${textOf(value)}`).join(","), maxCellBytes) || "<none>";
}
