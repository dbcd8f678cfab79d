import type { JsonObject } from "../../../formats/json.ts";
import { violationsIn } from "../check/conforms.ts";
import { schemaOf, type Version } from "../crd.ts";
import { constraints } from "./staging.ts";

/** Whether it would pass the relaxed schema. The server can keep `managedFields` only for such an object. */
export function isWellFormed(object: JsonObject, version: Version): boolean {
  const violations = violationsIn(object, schemaOf(version), []);
  return violations.every(({ keyword, verdict }) => verdict === undefined || constraints.test(keyword));
}
