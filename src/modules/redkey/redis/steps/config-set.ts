import { ErrorReply } from "../protocol/connection.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { unquoted } from "../protocol/replies.ts";

export type ConfigPairs = readonly (readonly [directive: string, value: string])[];

export type ConfigResult =
  | { readonly is: "applied" }
  | { readonly is: "needs-restart" | "rejected"; readonly directive?: string; readonly message: string };

const canHoldPassword = /pass|auth$|secret|^user$/i;

export async function configSet(client: NodeClient, pairs: ConfigPairs): Promise<ConfigResult> {
  if (pairs.length === 0) return { is: "applied" };
  const command = ["CONFIG", "SET", ...pairs.flat()] as const;
  const [reply] = await client.tryWrite([command]);
  if (!(reply instanceof ErrorReply)) return { is: "applied" };
  const result = parseConfigError(reply.text, pairs);
  if (result === undefined) throw client.commandRefused(command, reply);
  return result;
}

/** `undefined` if the error is not about the directives, as when the server is busy. */
export function parseConfigError(text: string, pairs: ConfigPairs): ConfigResult | undefined {
  const unknown = /^ERR Unknown option or number of arguments for CONFIG SET - '(.*)'$/s.exec(text)?.[1];
  // A restart would not fix an unknown directive, so a typo is rejected and restarts no pod.
  if (unknown !== undefined)
    return { is: "rejected", directive: unknown, message: `${unknown}: the running server does not know it` };
  const failure = /^ERR CONFIG SET failed(?: \(possibly related to argument '([^']*)'\))?(?: - (.*))?$/s.exec(text);
  if (failure === null) return undefined;
  const [, directive, reason = "the server rejected it"] = failure;
  const is = /^can't set (immutable|protected) config/.test(reason) ? "needs-restart" : "rejected";
  const secrets = pairs.filter(([name, value]) => canHoldPassword.test(name) && value !== "");
  const mayQuoteSecret = canHoldPassword.test(directive ?? "") || secrets.some(([, value]) => reason.includes(value));
  const shown = mayQuoteSecret && is === "rejected" ? "the server rejected its value" : reason;
  if (directive === undefined) return { is, message: secrets.length > 0 ? unquoted(shown) : shown };
  return { is, directive, message: `${directive}: ${shown}` };
}
