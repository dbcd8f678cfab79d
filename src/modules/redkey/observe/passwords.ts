/** Reads the passwords that the spec asks for. */

import { isUtf8 } from "node:buffer";
import { randomBytes } from "node:crypto";
import { hashText } from "../../../formats/hash.ts";
import type { Secret } from "../../../kube/objects/kinds.ts";
import { type BlockedReason, unlessUnknownFormat } from "../api/blocked-error.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { generatedPrefix, isGenerated, spareIn } from "../manifests/spare-secret.ts";
import type { AclUser } from "../redis-conf/users.ts";
import type { Snapshot } from "./observed.ts";

type SecretReader = (name: string) => Promise<Secret | undefined>;

interface PasswordState {
  readonly stored: string | undefined;
  readonly spare: Secret | undefined;
  /** A Service for outside clients exists, so the password must stay until that is gone. */
  readonly isExposed: boolean;
  /** False while a pod of Redkey Operator's would read it from the ConfigMap. */
  readonly mayGenerate: boolean;
}

/** The password in a Secret. `field`: the field of the spec that names it. */
export function passwordIn(name: string, secret: Secret | undefined, field = "auth.secret"): string | BlockedReason {
  if (secret === undefined)
    return { reason: "SecretNotFound", message: `there is no Secret ${name}, which ${field} names` };
  const bytes = Buffer.from(secret.data?.password ?? "", "base64");
  if (bytes.length === 0)
    return { reason: "SecretNotFound", message: `Secret ${name} has no key password, or it is empty` };
  if (!isUtf8(bytes) || bytes.includes(0))
    return { reason: "InvalidPassword", message: `the password in Secret ${name} is not text` };
  return bytes.toString();
}

/** The default user's. */
export async function wantedPassword(
  spec: RevisionSpec,
  { stored, spare, isExposed, mayGenerate }: PasswordState,
  readSecret: SecretReader,
): Promise<Snapshot["password"]> {
  const name = spec.auth?.secret;
  if (spec.primaries === 0) return undefined;
  if (name) return passwordIn(name, await readSecret(name));
  if (!spec.externalAccess) return isExposed ? stored : undefined;
  if (!mayGenerate) return stored;
  const kept = [stored, unlessUnknownFormat(() => spareIn(spare))?.password].find(isGenerated);
  return kept ?? `${generatedPrefix}${randomBytes(24).toString("base64url")}`;
}

export async function wantedUsers(
  { users = [], primaries }: RevisionSpec,
  readSecret: SecretReader,
): Promise<Snapshot["users"]> {
  const found: AclUser[] = [];
  for (const { name, rules, passwordSecret } of primaries === 0 ? [] : users) {
    const password = passwordIn(passwordSecret, await readSecret(passwordSecret), `user ${name}`);
    if (typeof password !== "string") return password;
    found.push({ name, rules, hashes: [hashText(password, 64)] });
  }
  return found;
}
