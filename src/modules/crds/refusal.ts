import { isJsonObject } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { hasCode } from "../../kube/errors.ts";

/** Why a write of a custom object failed. The server's own words for an invalid one would quote its values. */
export function refusalText(error: unknown): string {
  if (!hasCode(error, 400, 422)) return messageOf(error);
  const fields = error.causes.filter(isJsonObject).map(({ field, reason }) => `${field ?? "the object"} (${reason})`);
  return `the server refuses ${[...new Set(fields)].join(", ") || `it with status ${error.code}`}`;
}
