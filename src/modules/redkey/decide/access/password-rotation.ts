/** The order of a password change, in which replicas can authenticate at every stage. */

import { hashText } from "../../../../formats/hash.ts";
import type { Passwords } from "../../manifests/auth-secret.ts";
import { maxEarlier } from "../../manifests/auth-secret.ts";

export interface ServerAuth {
  readonly passwordHashes: readonly string[];
  readonly masterauth: string;
}

export type AuthStep<T> =
  | { readonly do: "addPassword" | "setMasterauth" | "setRequirepass"; readonly on: readonly T[] }
  | { readonly do: "noteShared" }
  | { readonly do: "wait"; readonly untilMs?: number }
  | { readonly do: "nothing" };

/** Makes `wanted` the current password. Earlier passwords that a server still accepts are dropped last. */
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

/** `allReachable`: every running server is in `servers`. Until then, the next stage does not start. */
export function nextAuthStep<T extends ServerAuth>(
  { current, sharedMs }: Passwords,
  servers: readonly T[],
  {
    allReachable,
    overlapMs,
    nowMs,
  }: { readonly allReachable: boolean; readonly overlapMs: number; readonly nowMs: number },
): AuthStep<T> {
  const hash = current === undefined ? undefined : hashText(current, 64);
  const withOldMasterauth = servers.filter(({ masterauth }) => masterauth !== (current ?? ""));
  const withOtherPasswords = servers.filter(({ passwordHashes }) => passwordHashes.join() !== (hash ?? ""));
  if (withOldMasterauth.length + withOtherPasswords.length === 0) return { do: "nothing" };
  if (hash === undefined) {
    if (withOtherPasswords.length > 0) return { do: "setRequirepass", on: withOtherPasswords };
    return allReachable ? { do: "setMasterauth", on: withOldMasterauth } : { do: "wait" };
  }
  // A server with no password has none to keep beside the new one.
  const lacking = servers.filter(({ passwordHashes }) => passwordHashes.length > 0 && !passwordHashes.includes(hash));
  if (lacking.length > 0) return { do: "addPassword", on: lacking };
  if (!allReachable) return { do: "wait" };
  if (withOldMasterauth.length > 0) return { do: "setMasterauth", on: withOldMasterauth };
  if (overlapMs > 0 && withOtherPasswords.every(({ passwordHashes }) => passwordHashes.length > 0)) {
    if (sharedMs === undefined) return { do: "noteShared" };
    if (nowMs < sharedMs + overlapMs) return { do: "wait", untilMs: sharedMs + overlapMs };
  }
  return { do: "setRequirepass", on: withOtherPasswords };
}
