/**
 * Copies function libraries between shards, which the cluster does not do itself. They are copied as source code, which
 * every engine and version reads. Errors and logs name a library but never quote its code.
 */
import { BlockedError } from "../../api/blocked-error.ts";
import { ErrorReply } from "../protocol/connection.ts";
import { fieldsInInfo, parseInfo } from "../protocol/info.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { bytesOf, countOf, fieldsOf, listOf, textOf } from "../protocol/replies.ts";
import type { Command } from "../protocol/resp.ts";
import { allAfterSettling, type StepContext } from "./step-context.ts";

interface Library {
  readonly name: string;
  readonly code: Buffer;
  readonly holder: NodeClient;
}

interface Shard {
  readonly client: NodeClient;
  readonly libraryCount: number;
  /** `undefined` if it has some, and FUNCTION is renamed or denied. */
  readonly libraries: readonly Library[] | undefined;
}

const unavailable = /^(NOPERM|ERR unknown (sub)?command)/;
const functionNameTaken = /^ERR Function \w+ already exists$/;

/**
 * Copies the sources' libraries to a primary that is about to receive their slots. A target that already serves slots
 * keeps its own libraries; any other target loses those that the sources lack. It is safe to repeat. Resolves to the
 * sources whose libraries conflict with the target's.
 */
export async function copyLibraries(
  target: NodeClient,
  sources: readonly NodeClient[],
  { log }: StepContext,
): Promise<Set<NodeClient>> {
  const [own, others] = await Promise.all([shardOf(target), allAfterSettling(sources.map(shardOf))]);
  if ([own, ...others].every(({ libraryCount }) => libraryCount === 0)) return new Set();
  const serving = await allAfterSettling(sources.map(isServing));
  const servingSources = others.filter((_, index) => serving[index]);
  if (servingSources.length === 0) return new Set();
  for (const servingSource of servingSources)
    if (servingSource.libraries === undefined || own.libraries === undefined) checkCounts(servingSource, own);
  if (own.libraries === undefined) return new Set();

  const wanted = servingSources.flatMap(({ libraries = [] }) => libraries);
  const keepsAll = servingSources.some(({ libraries }) => libraries === undefined) || (await isServing(target));
  const stale = keepsAll ? [] : own.libraries.filter((library) => !includes(wanted, library));
  await target.write(stale.map(({ name }): Command => ["FUNCTION", "DELETE", name]));
  const present = own.libraries.filter((library) => !stale.includes(library));
  for (const library of wanted)
    if (!present.some(({ name }) => name === library.name) && (await load(library, target))) present.push(library);

  const conflicts = wanted.filter((library) => !includes(present, library));
  if (conflicts.length > 0) {
    const libraries = [...new Set(conflicts.map(({ name }) => name))].sort();
    log.warn({ pod: target.pod.name, libraries }, "function libraries differ between shards; this pod keeps its own");
  }
  return new Set(conflicts.map(({ holder }) => holder));
}

/** A primary with keys and no slot is in the middle of a move, or about to claim its slots back. */
export async function isServing(client: NodeClient): Promise<boolean> {
  const [{ self }, info] = await Promise.all([client.clusterNodes(), client.info()]);
  return self.slots.length > 0 || parseInfo(info).keys > 0;
}

async function shardOf(client: NodeClient): Promise<Shard> {
  const libraryCount = countOf(fieldsInInfo(await client.info("memory")).get("number_of_libraries") ?? 0);
  if (libraryCount === 0) return { client, libraryCount, libraries: [] };
  const command = ["FUNCTION", "LIST", "WITHCODE"] as const;
  const [reply] = client.throwOnError([command], await client.tryRead([command]), unavailable);
  if (reply instanceof ErrorReply) return { client, libraryCount, libraries: undefined };
  const libraries = listOf(reply)
    .map(fieldsOf)
    .map((fields) => ({
      name: textOf(fields.get("library_name")),
      code: bytesOf(fields.get("library_code")),
      holder: client,
    }));
  return { client, libraryCount, libraries };
}

/** If FUNCTION is unavailable, the user must copy the libraries. Their count is the only sign that this was done. */
function checkCounts(servingSource: Shard, target: Shard): void {
  if (target.libraryCount < servingSource.libraryCount) throw cannotCopy(servingSource.client, target.client);
}

/** False if another of the target's libraries has a function of the same name. */
async function load({ name, code, holder }: Library, target: NodeClient): Promise<boolean> {
  const command = ["FUNCTION", "LOAD", code] as const;
  const [reply] = await target.tryWrite([command]);
  if (!(reply instanceof ErrorReply)) return true;
  if (functionNameTaken.test(reply.text)) return false;
  if (unavailable.test(reply.text)) throw cannotCopy(holder, target);
  // These errors are about the server's state. Any other error may quote the code, so it is not shown.
  if (/^(OOM|NOREPLICAS|READONLY|MISCONF|BUSY|LOADING) /.test(reply.text)) throw target.commandRefused(command, reply);
  const problem = `pod ${target.pod.name} cannot load the function library ${name} of pod ${holder.pod.name}`;
  const fix = "give it an image of the same engine that is no older, or replace or delete the library";
  throw new BlockedError("FunctionsNotCopied", `${problem}; ${fix}`);
}

function cannotCopy(source: NodeClient, target: NodeClient): BlockedError {
  const problem = `FUNCTION is renamed or denied, so the function libraries of pod ${source.pod.name} cannot be copied`;
  return new BlockedError(
    "FunctionsNotCopied",
    `${problem}; load them on pod ${target.pod.name}, or allow the command`,
  );
}

function includes(libraries: readonly Library[], { name, code }: Library): boolean {
  return libraries.some((other) => other.name === name && other.code.equals(code));
}
