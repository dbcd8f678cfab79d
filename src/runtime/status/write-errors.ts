/** Why the server refused a write, in words that are safe to show. */
import type { Json } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { summarizeError } from "../../kube/client/error-summary.ts";
import { ApiError } from "../../kube/errors.ts";

/** The server accepted a write, and its answer shows that it did not keep it. */
export class NotStoredError extends Error {
  override readonly name = "NotStoredError";
}

/** As the client begins the message of an error. */
const writeAction = /^(?:create|update|patch|apply|delete) (\S+) [^\s]+(?=: )/;

/** Phrases of the API server and of etcd. They hold names of quotas, webhooks and policies, and nothing from an object. */
const serverPhrases = [
  /admission webhook "[\w.-]+" denied the request/,
  /ValidatingAdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+')? denied request/,
  /failed calling webhook "[\w.-]+"/,
  /exceeded quota: [\w.-]+(?:, (?:requested|used|limited): [\w./-]+=[\w.]+(?:,[\w./-]+=[\w.]+)*){3}/,
  /(?:failed|status unknown for) quota: [\w.-]+/,
  /etcdserver: (?:mvcc: database space exceeded|request is too large|request timed out|too many requests)/,
  /violates PodSecurity "[a-z]+:[\w.]+"/,
  /because it is being terminated/,
];

const maxWords = 40;

/** Who or what refused, if the server says so. It is safe whatever the object holds. */
export function denialSource({ message }: ApiError): string | undefined {
  // Whatever follows the first of these may be a webhook's own text, made to look like another.
  const found = serverPhrases.flatMap((words) => words.exec(message) ?? []);
  return found.map((text) => ({ text, at: message.indexOf(text) })).sort((a, b) => a.at - b.at)[0]?.text;
}

/**
 * As `denialSource`, or "". With `objects`, all that the refuser saw, a policy's own words follow. It may quote those
 * objects, so it goes through `withoutDataWords`.
 */
export function denialReason(error: ApiError, objects?: readonly (Json | undefined)[], program = ""): string {
  const refuser = denialSource(error) ?? "";
  if (objects === undefined || !refuser.includes(" denied ")) return refuser;
  const words = error.message.slice(error.message.indexOf(refuser) + refuser.length).replace(/^:/, "");
  return words.trim() === "" ? refuser : `${refuser}: ${withoutDataWords(words, objects, program)}`;
}

/** `words` with `*` for each that is found in `objects`, or is no plain word, unless the user's `program` has it. */
export function withoutDataWords(words: string, objects: readonly (Json | undefined)[], program = ""): string {
  const data = objects.flatMap(textsIn).join("\n").toLowerCase();
  const dataWords = new Set(data.match(/[a-z]+/g));
  const programWords = new Set(program.match(/[\w./-]+/g));
  const isSafe = (word: string): boolean => {
    const lower = word.toLowerCase();
    const isData = dataWords.has(lower) || (lower.length > 3 && data.includes(lower));
    return programWords.has(word) || (/^[A-Z]?[a-z]{1,20}$/.test(word) && !isData);
  };
  const masked = words
    .trim()
    .split(/\s+/, maxWords)
    .map((token) => {
      const [, word = token, stop = ""] = /^["'(]?(.*?)["')]?([.,:;]?)$/.exec(token) ?? [];
      return `${isSafe(word) ? word : "*"}${stop}`;
    });
  return masked.join(" ");
}

/** Keys and values, and what each would be as base64. */
function textsIn(value: Json | undefined): string[] {
  if (typeof value === "string") return [value, Buffer.from(value, "base64").toString()];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => (key === "managedFields" ? [] : [key, ...textsIn(child)]));
}

export function isRefusedWrite(error: unknown): boolean {
  return error instanceof NotStoredError || (error instanceof ApiError && writeAction.test(error.message));
}

/** The message of any error. A refusal can quote what was sent, so that of a Secret is summed up instead. */
export function safeMessageOf(error: unknown): string {
  const [action, kind] = error instanceof ApiError ? (writeAction.exec(error.message) ?? []) : [];
  if (!(error instanceof ApiError) || kind !== "Secret") return messageOf(error);
  const { answer, deniedBy } = summarizeError(error);
  const why = denialSource(error) ?? (deniedBy && "the right to do so is missing");
  return `${action}: ${answer}${why ? `: ${why}` : ""}`;
}
