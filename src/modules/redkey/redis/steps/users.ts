/** The commands for ACL users. */

import { hashJson } from "../../../../formats/hash.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { type AclUser, aclWords, ruleWords } from "../../redis-conf/users.ts";
import { ErrorReply } from "../protocol/connection.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { listOf, textOf } from "../protocol/replies.ts";
import type { Command } from "../protocol/resp.ts";

/** No server accepts this rule. ACL SETUSER applies all of its rules or none, and names the first that it refuses. */
const refusedRule = "!keelson";

export async function checkRules(client: NodeClient, users: readonly AclUser[]): Promise<void> {
  const probes = users.map(({ name, rules }): Command => ["ACL", "SETUSER", name, ...ruleWords(rules), refusedRule]);
  const replies = await client.tryRead(probes);
  for (const [index, { name }] of users.entries()) {
    const reply = replies[index];
    if (!(reply instanceof ErrorReply) || reply.text.includes(`'${refusedRule}'`)) continue;
    if (!reply.text.startsWith("ERR ")) throw client.commandRefused(["ACL", "SETUSER"], reply);
    const problem = reply.text.replace(/^ERR (Error in ACL SETUSER modifier )?/, "");
    throw new BlockedError("RulesRejected", `${client.pod.name} rejects the rules of user ${name}: ${problem}`);
  }
}

/** Resolves to the digest of the server's users. A user that is set keeps its connections, and a removed one loses them. */
export async function setUsers(
  client: NodeClient,
  users: readonly AclUser[],
  removed: readonly string[],
): Promise<string> {
  const replies = await client.write([
    ...removed.map((name): Command => ["ACL", "DELUSER", name]),
    ...users.map((user): Command => ["ACL", "SETUSER", user.name, "reset", ...aclWords(user)]),
    ["ACL", "LIST"],
  ]);
  return usersDigestOf(replies.at(-1));
}

/** From the reply to ACL LIST. */
export function usersDigestOf(reply: unknown): string {
  return hashJson(
    listOf(reply)
      .map(textOf)
      .filter((line) => !line.startsWith("user default ")),
    16,
  );
}
