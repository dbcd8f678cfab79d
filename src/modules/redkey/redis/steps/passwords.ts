import { hashText } from "../../../../formats/hash.ts";
import type { NodeClient } from "../protocol/node-client.ts";

/** Adds a password beside the existing ones. A server that had none requires this one from then on. */
export async function addPassword(client: NodeClient, password: string): Promise<void> {
  await client.write([["ACL", "SETUSER", "default", hashRule(password)]]);
}

export async function setMasterauth(client: NodeClient, password: string | undefined): Promise<void> {
  await client.write([["CONFIG", "SET", "masterauth", password ?? ""]]);
}

/** Makes this its only password. */
export async function setRequirepass(client: NodeClient, password: string | undefined): Promise<void> {
  // CONFIG SET does nothing when the value is the one that it has, which would keep passwords that were added since.
  await client.write([
    ["CONFIG", "SET", "requirepass", password ?? ""],
    ["ACL", "SETUSER", "default", "resetpass", password ? hashRule(password) : "nopass"],
  ]);
}

function hashRule(password: string): string {
  return `#${hashText(password, 64)}`;
}
