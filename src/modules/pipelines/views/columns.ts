import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../../formats/json.ts";
import { headBytes } from "../../../formats/text.ts";

export const columnNames = ["Namespace", "Name", "Conditions", "Labels", "Annotations"] as const;

const maxCellBytes = 200;
/** Left out of the table, because it repeats the whole object. */
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration";

/** An object's row in a table. Views have no schema, so any field may have any shape. */
export function cellsOf({ metadata, status }: JsonObject): string[] {
  const { namespace, name, labels, annotations } = mapOf(metadata);
  const { conditions } = mapOf(status);
  const states = (Array.isArray(conditions) ? conditions : []).map(mapOf).filter(({ type }) => type !== undefined);
  return [
    textOf(namespace) || "<none>",
    textOf(name),
    pairs(states.map((condition) => [textOf(condition.type), condition.status])),
    pairs(Object.entries(mapOf(labels))),
    pairs(Object.entries(mapOf(annotations)).filter(([key]) => key !== lastApplied)),
  ];
}

function mapOf(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}

function textOf(value: Json | undefined): string {
  return typeof value === "string" ? value : value === undefined || value === null ? "" : stringifyJson(value);
}

function pairs(entries: readonly (readonly [string, Json | undefined])[]): string {
  return headBytes(entries.map(([key, value]) => `${key}=${textOf(value)}`).join(","), maxCellBytes) || "<none>";
}
