/** The format of the Secret NAME-auth-conf, which stores the current password and up to three earlier ones. */

import type { ConfigMap, Secret } from "../../../kube/objects/kinds.ts";
import { BlockedError } from "../api/blocked-error.ts";
import { authKey, confKey } from "../api/names.ts";
import { authConf, passwordInConf } from "../redis-conf/conf.ts";

export interface Passwords {
  readonly current: string | undefined;
  /** Newest first. A container that restarts may still read one of these, since its mounted Secret lags. */
  readonly earlier: readonly string[];
  /** When every server first accepted both `current` and an earlier password. The overlap counts from here. */
  readonly sharedMs?: number;
}

export const versionAnnotation = "keelson.dev/format-version";
const sharedAnnotation = "keelson.dev/passwords-shared";
export const maxEarlier = 3;

/** Before its first Secret, an adopted cluster's password is in its ConfigMap. */
export function storedPasswords({ secret, configMap }: { secret?: Secret; configMap?: ConfigMap }): Passwords {
  if (secret !== undefined) return passwordsIn(secret);
  return { current: passwordInConf(configMap?.data?.[confKey] ?? ""), earlier: [] };
}

export function passwordsIn(secret: Secret | undefined): Passwords {
  const { name, annotations = {} } = secret?.metadata ?? {};
  const version = annotations[versionAnnotation];
  if (secret !== undefined && version !== "1")
    throw new BlockedError("UnknownFormat", `Secret ${name} is in format ${version}, which this Keelson does not know`);
  const read = (key: string): string | undefined =>
    Buffer.from(secret?.data?.[key] ?? "", "base64").toString() || undefined;
  return {
    current: read("password"),
    earlier: Array.from({ length: maxEarlier }, (_, index) => read(`earlier-${index}`) ?? []).flat(),
    sharedMs: Date.parse(annotations[sharedAnnotation] ?? "") || undefined,
  };
}

export function secretParts({ current, earlier, sharedMs }: Passwords): {
  annotations: Record<string, string>;
  data: Record<string, string>;
} {
  const texts = [
    [authKey, authConf(current)],
    ...(current === undefined ? [] : [["password", current]]),
    ...earlier.map((one, index) => [`earlier-${index}`, one]),
  ];
  return {
    annotations: {
      [versionAnnotation]: "1",
      ...(sharedMs !== undefined && { [sharedAnnotation]: new Date(sharedMs).toISOString() }),
    },
    data: Object.fromEntries(texts.map(([key, text = ""]) => [key, Buffer.from(text).toString("base64")])),
  };
}
