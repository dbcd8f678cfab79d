import type { JsonObject } from "../../../formats/json.ts";
import { schemaOf, type Version } from "../api/crd.ts";
import { constraints } from "../api/staging.ts";
import { violationsIn } from "../schema/validate.ts";

/** Whether it would pass the relaxed schema. The server can keep `managedFields` only for such an object. */
export function isWellFormed(object: JsonObject, version: Version): boolean {
  const violations = violationsIn(object, schemaOf(version), []);
  return violations.every(({ keyword, verdict }) => verdict === undefined || constraints.test(keyword));
}
