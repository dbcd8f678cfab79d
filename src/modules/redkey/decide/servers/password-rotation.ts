/** The passwords that the operator keeps for a cluster, and the stages by which its servers come to the wanted one. */
import { hashText } from "../../../../formats/hash.ts";
import type { Secret } from "../../../../kube/objects/kinds.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { authKey, confKey } from "../../api/names.ts";
import type { Objects } from "../../observe/observed.ts";
import { authConf, passwordInConf } from "../../redis-conf/conf.ts";

export interface Passwords {
  readonly current: string | undefined;
  /** Newest first. A container that restarts may still read one of these from its file, which lags. */
  readonly earlier: readonly string[];
  /** When every server was found to take `current` beside an earlier one. */
  readonly sharedMs?: number;
}

export interface ServerAuth {
  readonly passwordHashes: readonly string[];
  readonly masterauth: string;
}

export type AuthStep<T> =
  | { readonly do: "addPassword" | "setMasterauth" | "setRequirepass"; readonly on: readonly T[] }
  | { readonly do: "noteShared" }
  | { readonly do: "wait"; readonly untilMs?: number }
  | { readonly do: "nothing" };

export const versionAnnotation = "keelson.dev/format-version";
const sharedAnnotation = "keelson.dev/passwords-shared";
const maxEarlier = 3;

/** Before its first Secret, an adopted cluster's password is in its ConfigMap. */
export function storedPasswords({ secret, configMap }: Objects): Passwords {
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

/** Those that some server still takes are never the ones to be forgotten. */
export function withPassword(
  before: Passwords,
  wanted: string | undefined,
  inUse: ReadonlySet<string | undefined>,
): Passwords {
  if (before.current === wanted) return before;
  const all = [before.current ?? [], ...before.earlier].flat().filter((one) => one !== wanted);
  return {
    current: wanted,
    earlier: [...all.filter((one) => inUse.has(one)), ...all.filter((one) => !inUse.has(one))].slice(0, maxEarlier),
  };
}

/** `isWhole`: every server that exists is among `servers`. Until then, no stage is left behind. */
export function nextAuthStep<T extends ServerAuth>(
  { current, sharedMs }: Passwords,
  servers: readonly T[],
  { isWhole, overlapMs, nowMs }: { readonly isWhole: boolean; readonly overlapMs: number; readonly nowMs: number },
): AuthStep<T> {
  const hash = current === undefined ? undefined : hashText(current, 64);
  const misdirected = servers.filter(({ masterauth }) => masterauth !== (current ?? ""));
  const unsettled = servers.filter(({ passwordHashes }) => passwordHashes.join() !== (hash ?? ""));
  if (misdirected.length + unsettled.length === 0) return { do: "nothing" };
  if (hash === undefined) {
    if (unsettled.length > 0) return { do: "setRequirepass", on: unsettled };
    return isWhole ? { do: "setMasterauth", on: misdirected } : { do: "wait" };
  }
  // A server with no password has none to keep beside the new one.
  const lacking = servers.filter(({ passwordHashes }) => passwordHashes.length > 0 && !passwordHashes.includes(hash));
  if (lacking.length > 0) return { do: "addPassword", on: lacking };
  if (!isWhole) return { do: "wait" };
  if (misdirected.length > 0) return { do: "setMasterauth", on: misdirected };
  if (overlapMs > 0 && unsettled.every(({ passwordHashes }) => passwordHashes.length > 0)) {
    if (sharedMs === undefined) return { do: "noteShared" };
    if (nowMs < sharedMs + overlapMs) return { do: "wait", untilMs: sharedMs + overlapMs };
  }
  return { do: "setRequirepass", on: unsettled };
}
