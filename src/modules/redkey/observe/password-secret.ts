import { isUtf8 } from "node:buffer";
import type { Secret } from "../../../kube/objects/kinds.ts";
import type { BlockedReason } from "../api/blocked-error.ts";

/** From the Secret that `auth.secret` names. */
export function passwordIn(name: string, secret: Secret | undefined): string | BlockedReason {
  if (secret === undefined)
    return { reason: "SecretNotFound", message: `there is no Secret ${name}, which auth.secret names` };
  const bytes = Buffer.from(secret.data?.password ?? "", "base64");
  if (bytes.length === 0)
    return { reason: "SecretNotFound", message: `Secret ${name} has no key password, or it is empty` };
  if (!isUtf8(bytes) || bytes.includes(0))
    return { reason: "InvalidPassword", message: `the password in Secret ${name} is not text` };
  return bytes.toString();
}
