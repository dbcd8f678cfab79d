/** Why the server refused a write, in words that are safe to show. */
import { messageOf } from "../formats/text.ts";
import { ApiError } from "../kube/errors.ts";
import { summarize } from "../kube/refusal.ts";

/** The server accepted a write, and its answer shows that it did not keep it. */
export class NotStoredError extends Error {
  override readonly name = "NotStoredError";
}

/** As the client begins the message of an error. */
const writeAction = /^(?:create|update|patch|apply|delete) (\S+) [^\s]+(?=: )/;

/** Words of the API server and of etcd. They hold names of quotas, webhooks and policies, and nothing from an object. */
const ownWords = [
  /admission webhook "[\w.-]+" denied the request/,
  /ValidatingAdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+')? denied request/,
  /failed calling webhook "[\w.-]+"/,
  /exceeded quota: [\w.-]+(?:, (?:requested|used|limited): [\w./-]+=[\w.]+(?:,[\w./-]+=[\w.]+)*){3}/,
  /(?:failed|status unknown for) quota: [\w.-]+/,
  /etcdserver: (?:mvcc: database space exceeded|request is too large|request timed out|too many requests)/,
  /violates PodSecurity "[a-z]+:[\w.]+"/,
  /because it is being terminated/,
];

/** Who or what refused, if the server says so. It is safe whatever the object holds. */
export function refuserOf({ message }: ApiError): string | undefined {
  // Whatever follows the first of these may be a webhook's own text, made to look like another.
  const found = ownWords.flatMap((words) => words.exec(message) ?? []);
  return found.map((text) => ({ text, at: message.indexOf(text) })).sort((a, b) => a.at - b.at)[0]?.text;
}

export function isRefusedWrite(error: unknown): boolean {
  return error instanceof NotStoredError || (error instanceof ApiError && writeAction.test(error.message));
}

/** The message of any error. A refusal can quote what was sent, so that of a Secret is summed up instead. */
export function safeMessageOf(error: unknown): string {
  const [action, kind] = error instanceof ApiError ? (writeAction.exec(error.message) ?? []) : [];
  if (!(error instanceof ApiError) || kind !== "Secret") return messageOf(error);
  const { answer, deniedBy } = summarize(error);
  const why = refuserOf(error) ?? (deniedBy && "the right to do so is missing");
  return `${action}: ${answer}${why ? `: ${why}` : ""}`;
}
