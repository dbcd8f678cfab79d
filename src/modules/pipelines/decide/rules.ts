/** The planner's default rules for a view and for a native kind. A target's spec adds to them. */
import { canonicalJson } from "../../../formats/json.ts";
import { schemalessCustomKind } from "../../../formats/patch/schema.ts";
import type { Kind } from "../../../kube/objects/object.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import { createDigest } from "../api/ownership-annotation.ts";
import type { Rules } from "./plan.ts";

/** Ownership of views stays in memory and needs no hashing, so a value's JSON serves as its digest. */
export const viewRules: Rules = {
  type: "Updater",
  byPosition: false,
  copied: [],
  isView: true,
  isSecret: false,
  keptDepth: 0,
  schema: schemalessCustomKind().root,
  digest: (value) => (value === undefined ? "" : canonicalJson(value)),
};

export function nativeRules(kind: Kind, digestKey: string): Rules {
  const digest = createDigest(isSecret(kind) ? digestKey : undefined);
  return { ...viewRules, isView: false, isSecret: isSecret(kind), keptDepth: 1, schema: undefined, digest };
}
