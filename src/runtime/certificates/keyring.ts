/** The Secret that holds a self-issued authority and its leaf, and the changes to it. */

import type { Secret } from "../../kube/objects/kinds.ts";
import { secretDataOf, secretText } from "../../kube/objects/secret-data.ts";
import { bundleWith, type Keyring, pairFrom, type RotationStep } from "./rotation.ts";

export interface Lifetimes {
  readonly authorityMs: number;
  readonly leafMs: number;
}

const yearMs = 365 * 86_400_000;
export const defaultLifetimes: Lifetimes = { authorityMs: 10 * yearMs, leafMs: yearMs };

const versionKey = "keelson.dev/format-version";
const publishedKey = "keelson.dev/bundle-published";

export async function applyRotationStep(
  step: Exclude<RotationStep, "keep">,
  keyring: Keyring,
  hosts: readonly string[],
  nowMs: number,
  timing: Lifetimes,
): Promise<Keyring> {
  if (step === "notePublished") return { ...keyring, publishedMs: nowMs };
  const { issueAuthority, issueLeaf } = await import("./issue.ts");
  if (step === "issueLeaf" && keyring.authority !== undefined) {
    return { ...keyring, leaf: await issueLeaf(keyring.authority, { hosts }, { nowMs, lifetimeMs: timing.leafMs }) };
  }
  const authority = await issueAuthority(`keelson-ca-${nowMs}`, { nowMs, lifetimeMs: timing.authorityMs });
  return { leaf: keyring.leaf, authority, bundle: bundleWith(authority, keyring) };
}

export function keyringOf(secret: Secret | undefined): Keyring {
  const { name, annotations = {} } = secret?.metadata ?? {};
  const version = annotations[versionKey] ?? "1";
  if (version !== "1") throw new Error(`Secret ${name} is in format ${version}, which needs a newer Keelson`);
  const read = (key: string): string => secretText(secret, key);
  return {
    leaf: pairFrom(read("tls.crt"), read("tls.key")),
    authority: pairFrom(read("ca.crt"), read("ca.key")),
    bundle: read("ca.crt"),
    publishedMs: Date.parse(annotations[publishedKey] ?? "") || undefined,
  };
}

/** What `keyringOf` reads back. */
export function keyringParts({ leaf, authority, bundle, publishedMs }: Keyring): {
  annotations: Record<string, string>;
  data: Record<string, string>;
} {
  const files = { "tls.crt": leaf?.cert, "tls.key": leaf?.key, "ca.crt": bundle, "ca.key": authority?.key };
  const published = publishedMs === undefined ? "" : new Date(publishedMs).toISOString();
  return { annotations: { [versionKey]: "1", [publishedKey]: published }, data: secretDataOf(files) };
}
