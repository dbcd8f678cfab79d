/**
 * The format of the Secret NAME-spare. It has a second copy of the credentials that only Keelson knows, since losing
 * them with a deleted Secret would lock Keelson out until every server had restarted.
 */

import { canonicalJson } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import type { Secret } from "../../../kube/objects/kinds.ts";
import { secretDataOf, secretText } from "../../../kube/objects/secret-data.ts";
import { checkFormat, versionAnnotation } from "./auth-secret.ts";
import type { StoredTls } from "./tls-secret.ts";

export interface Spare {
  /** The default user's, if Keelson generated it. */
  readonly password?: string;
  readonly peer?: StoredTls["peer"];
}

export const generatedPrefix = "keelson-generated-";

export function isGenerated(password: string | undefined): boolean {
  return password?.startsWith(generatedPrefix) === true;
}

/** Throws `BlockedError` for an unknown format. */
export function spareIn(secret: Secret | undefined): Spare {
  checkFormat(secret);
  return JSON.parse(secretText(secret, "record.json") || "{}");
}

export function spareSecretParts(spare: Spare): { annotations: Labels; data: Labels } {
  return { annotations: { [versionAnnotation]: "1" }, data: secretDataOf({ "record.json": canonicalJson(spare) }) };
}
