import { BlockedError } from "../../api/blocked-error.ts";
import { ErrorReply } from "../../redis/protocol/connection.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { refusalOf } from "./refusals.ts";

/** Loads function libraries in order. One whose name, or one of whose functions, is already there is left out. */
export async function loadLibraries(client: NodeClient, libraries: readonly Buffer[]): Promise<void> {
  for (const code of libraries) {
    const [reply] = await client.tryWrite([["FUNCTION", "LOAD", code]]);
    if (!(reply instanceof ErrorReply) || /^ERR (Library '\w+'|Function \w+) already exists$/.test(reply.text))
      continue;
    // These errors are about the server's state. Any other error may quote the code, so it is not shown.
    if (!/^(ERR|NOPERM)\b/.test(reply.text)) throw refusalOf(client.pod, reply.text.split(" ")[0] ?? "");
    const name = /^#!.*\bname=(\w{1,100})/.exec(code.toString("latin1", 0, 1024))?.[1] ?? "of the backup";
    const problem = `pod ${client.pod.name} cannot load the function library ${name}`;
    const fix = "allow FUNCTION, and use an image of the backup's engine that is no older";
    throw new BlockedError("RestoreRefused", `${problem}; ${fix}`);
  }
}
