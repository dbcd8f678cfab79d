/**
 * Function libraries belong to a shard, and no command copies them between engines. They travel as source code, which
 * any version reads. Errors and logs name a library and never quote its code.
 */
import { BlockedError } from "../../api/blocked-error.ts";
import { Refusal } from "../protocol/connection.ts";
import { fieldsInInfo, parseInfo } from "../protocol/info.ts";
import type { Link } from "../protocol/node-client.ts";
import { bytesOf, countOf, fieldsOf, listOf, textOf } from "../protocol/replies.ts";
import type { Command } from "../protocol/resp.ts";
import { type StepContext, together } from "./step-context.ts";

interface Library {
  readonly name: string;
  readonly code: Buffer;
  readonly holder: Link;
}

interface Shard {
  readonly link: Link;
  readonly libraryCount: number;
  /** `undefined` if it has some, and FUNCTION is renamed or denied. */
  readonly libraries: readonly Library[] | undefined;
}

const unavailable = /^(NOPERM|ERR unknown (sub)?command)/;
const functionNameTaken = /^ERR Function \w+ already exists$/;

/**
 * Gives a primary that is about to take slots the libraries of the shards that they come from. One that serves keeps
 * all of its own; one that does not ends up with theirs and no others. It may be cut short and called again.
 * Resolves to the sources with a library that the target cannot have in the same form.
 */
export async function copyLibraries(target: Link, sources: readonly Link[], { log }: StepContext): Promise<Set<Link>> {
  const [own, others] = await Promise.all([shardOf(target), together(sources.map(shardOf))]);
  if ([own, ...others].every(({ libraryCount }) => libraryCount === 0)) return new Set();
  const serving = await together(sources.map(isServing));
  const donors = others.filter((_, index) => serving[index]);
  if (donors.length === 0) return new Set();
  for (const donor of donors) if (donor.libraries === undefined || own.libraries === undefined) checkCounts(donor, own);
  if (own.libraries === undefined) return new Set();

  const wanted = donors.flatMap(({ libraries = [] }) => libraries);
  const keepsAll = donors.some(({ libraries }) => libraries === undefined) || (await isServing(target));
  const stale = keepsAll ? [] : own.libraries.filter((library) => !includes(wanted, library));
  await target.change(stale.map(({ name }): Command => ["FUNCTION", "DELETE", name]));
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
export async function isServing(link: Link): Promise<boolean> {
  const [{ self }, [info]] = await Promise.all([link.roster(), link.read([["INFO"]])]);
  return self.slots.length > 0 || parseInfo(textOf(info)).keys > 0;
}

async function shardOf(link: Link): Promise<Shard> {
  const [info] = await link.read([["INFO", "memory"]]);
  const libraryCount = countOf(fieldsInInfo(textOf(info)).get("number_of_libraries") ?? 0);
  if (libraryCount === 0) return { link, libraryCount, libraries: [] };
  const command = ["FUNCTION", "LIST", "WITHCODE"] as const;
  const [reply] = link.checked([command], await link.tryRead([command]), unavailable);
  if (reply instanceof Refusal) return { link, libraryCount, libraries: undefined };
  const libraries = listOf(reply)
    .map(fieldsOf)
    .map((fields) => ({
      name: textOf(fields.get("library_name")),
      code: bytesOf(fields.get("library_code")),
      holder: link,
    }));
  return { link, libraryCount, libraries };
}

/** Libraries that cannot be read are the user's to copy, and their number is the only sign that this was done. */
function checkCounts(donor: Shard, target: Shard): void {
  if (target.libraryCount < donor.libraryCount) throw cannotCopy(donor.link, target.link);
}

/** False if another of the target's libraries has a function of the same name. */
async function load({ name, code, holder }: Library, target: Link): Promise<boolean> {
  const command = ["FUNCTION", "LOAD", code] as const;
  const [reply] = await target.tryChange([command]);
  if (!(reply instanceof Refusal)) return true;
  if (functionNameTaken.test(reply.text)) return false;
  if (unavailable.test(reply.text)) throw cannotCopy(holder, target);
  // These tell of the server's state. Any other refusal may quote the code.
  if (/^(OOM|NOREPLICAS|READONLY|MISCONF|BUSY|LOADING) /.test(reply.text)) throw target.refused(command, reply);
  const problem = `pod ${target.pod.name} cannot load the function library ${name} of pod ${holder.pod.name}`;
  const fix = "give it an image of the same engine that is no older, or replace or delete the library";
  throw new BlockedError("FunctionsNotCopied", `${problem}; ${fix}`);
}

function cannotCopy(source: Link, target: Link): BlockedError {
  const problem = `FUNCTION is renamed or denied, so the function libraries of pod ${source.pod.name} cannot be copied`;
  return new BlockedError(
    "FunctionsNotCopied",
    `${problem}; load them on pod ${target.pod.name}, or allow the command`,
  );
}

function includes(libraries: readonly Library[], { name, code }: Library): boolean {
  return libraries.some((other) => other.name === name && other.code.equals(code));
}
