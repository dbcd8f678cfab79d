/** The format of the Secret NAME-auth-conf, which stores the current password, up to three earlier ones, and the users. */

import { canonicalJson } from "../../../formats/json.ts";
import type { ConfigMap, Secret } from "../../../kube/objects/kinds.ts";
import { secretDataOf, secretText } from "../../../kube/objects/secret-data.ts";
import { BlockedError } from "../api/blocked-error.ts";
import { authKey, confKey } from "../api/names.ts";
import { authConf, passwordInConf } from "../redis-conf/conf.ts";
import { type AclUser, usersConf } from "../redis-conf/users.ts";

export interface Passwords {
  readonly current: string | undefined;
  /** Newest first. A container that restarts may still read one of these, since its mounted Secret lags. */
  readonly earlier: readonly string[];
  /** When every server first accepted both `current` and an earlier password. The overlap counts from here. */
  readonly sharedMs?: number;
}

export interface StoredUser extends AclUser {
  /** No server has accepted its rules yet. Only the first servers of a Redkey start with such a user. */
  readonly isUnchecked?: boolean;
  /** When every server first accepted the newest password beside an earlier one. */
  readonly sharedMs?: number;
  /** When it left the spec. It is remembered for a while, since a container may restart from a file that still has it. */
  readonly removedMs?: number;
}

export const versionAnnotation = "keelson.dev/format-version";
const sharedAnnotation = "keelson.dev/passwords-shared";
export const maxEarlier = 3;

/** Before its first Secret, an adopted cluster's password is in its ConfigMap. */
export function storedPasswords({ secret, configMap }: { secret?: Secret; configMap?: ConfigMap }): Passwords {
  if (secret !== undefined) return passwordsIn(secret);
  return { current: passwordInConf(configMap?.data?.[confKey] ?? ""), earlier: [] };
}

export function checkFormat(secret: Secret | undefined): void {
  const { name, annotations = {} } = secret?.metadata ?? {};
  const version = annotations[versionAnnotation];
  if (secret !== undefined && version !== "1")
    throw new BlockedError("UnknownFormat", `Secret ${name} is in format ${version}, which this Keelson does not know`);
}

export function passwordsIn(secret: Secret | undefined): Passwords {
  const { annotations = {} } = secret?.metadata ?? {};
  checkFormat(secret);
  const read = (key: string): string | undefined => secretText(secret, key) || undefined;
  return {
    current: read("password"),
    earlier: Array.from({ length: maxEarlier }, (_, index) => read(`earlier-${index}`) ?? []).flat(),
    sharedMs: Date.parse(annotations[sharedAnnotation] ?? "") || undefined,
  };
}

export function storedUsers(secret: Secret | undefined): readonly StoredUser[] {
  return JSON.parse(secretText(secret, "users") || "[]");
}

export function secretParts(
  { current, earlier, sharedMs }: Passwords,
  users: readonly StoredUser[] = [],
): { annotations: Record<string, string>; data: Record<string, string> } {
  const present = users.filter(({ removedMs }) => removedMs === undefined);
  return {
    annotations: {
      [versionAnnotation]: "1",
      ...(sharedMs !== undefined && { [sharedAnnotation]: new Date(sharedMs).toISOString() }),
    },
    data: secretDataOf({
      [authKey]: `${authConf(current)}${usersConf(present)}`,
      ...(current !== undefined && { password: current }),
      ...Object.fromEntries(earlier.map((one, index) => [`earlier-${index}`, one])),
      ...(users.length > 0 && { users: canonicalJson(users) }),
    }),
  };
}
