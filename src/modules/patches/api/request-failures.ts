import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { keysIn, maskKeys, summarizeError } from "../../../kube/client/error-summary.ts";
import { ApiError, NetworkError, UnavailableError } from "../../../kube/errors.ts";
import { groupOf, type Kind, type Resource } from "../../../kube/objects/object.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import { describeRule } from "../../../kube/rbac/access-review.ts";
import { denialReason } from "../../../runtime/status/write-errors.ts";
import type { Draft } from "../decide/apply-in-memory.ts";
import { Failure } from "./failure.ts";

export interface Attempt {
  readonly user: string;
  readonly verb: string;
  readonly resource: Resource;
  /** Left out if it may hold data. */
  readonly namespace?: string;
  readonly draft?: Draft;
  /** What `draft` was sent to. */
  readonly target?: JsonObject;
}

/** For `.catch`. */
export function refused(attempt: Attempt): (error: unknown) => never {
  return (error) => {
    throw failureOf(error, attempt);
  };
}

/** The `Failure` for `error`, if it has one. A conflict stays as it is, since its answer is to start over. */
export function failureOf(error: unknown, { user, verb, resource, namespace, draft, target }: Attempt): unknown {
  if (!(error instanceof ApiError) || error.code === 409) return unreachable(error);
  const { answer, fields: allFields, deniedBy } = summarizeError(error);
  if (deniedBy === "impersonation")
    return new Failure("Forbidden", `the right to impersonate ${user} is missing`, error.message);
  if (deniedBy === "rbac" || (error.code === 403 && draft === undefined)) {
    const right = describeRule({ group: groupOf(resource), resource: resource.plural, verbs: [verb] });
    const where = namespace === undefined ? "" : ` in namespace ${namespace}`;
    return new Failure("Forbidden", `${user} is not allowed to ${right}${where}`, error.message);
  }
  if (draft === undefined || [401, 429, 502, 503, 504].includes(error.code))
    return new Failure("ApiUnavailable", `cannot ${verb} ${resource.plural}: ${answer}`, error.message);
  const unknown = unknownFieldsIn(error.message);
  if (unknown.length > 0) return unknownFields(unknown, resource, draft, error.message);
  const fields = withoutComputedKeys(allFields, draft);
  const shown = target === undefined || isSecret(resource) ? undefined : [target, draft.body];
  const why = denialReason(error, shown, draft.template);
  const text = `${answer}${fields && ` (${fields})`}${why && `: ${why}`}; keelson patch diff --show-secrets gives its full message`;
  return new Failure("PatchRejected", text, error.message);
}

/** The server quotes the whole object before these words, so only what follows them is read. */
function unknownFieldsIn(message: string): string[] {
  const strictAt = message.lastIndexOf("strict decoding error: ");
  const matches =
    strictAt >= 0
      ? message.slice(strictAt).matchAll(/unknown field "([^"\\]{1,200})"/g)
      : message.matchAll(/ \.([^\s"]{1,200}(?:"[^"]{0,200}"[^\s"]{0,200}){0,5}): field not declared in schema/g);
  // An apply names a list item by its keys, which are data.
  return [...matches].map(([, path = ""]) => path.replace(/\[\w+=[^\]]*\]/g, "[*]"));
}

export function unknownFields(paths: readonly string[], { kind }: Kind, draft: Draft, detail?: string): Failure {
  const shown = withoutComputedKeys(paths.slice(0, 5).join(", "), draft);
  const text = `${kind} has no field ${shown}, so nothing is written; correct its spelling or its indentation`;
  return new Failure("PatchRejected", text, detail === undefined ? text : `${text}: ${detail}`);
}

/** The failure for a server that cannot be reached or does not know a kind; any other error is returned as it is. */
export function unreachable(error: unknown): unknown {
  if (error instanceof UnavailableError) return new Failure(error.reason, error.message);
  if (error instanceof NetworkError)
    return new Failure("ApiUnavailable", "the API server did not answer", error.message);
  return error;
}

/** `text` without the keys and path steps of a patch that its template does not spell out: they came from data. */
export function withoutComputedKeys(text: string, { type, body, template }: Draft): string {
  const operations = type === "json" && Array.isArray(body) ? body.filter(isJsonObject) : [];
  const steps = operations
    .flatMap(({ path, from }) => [path, from])
    .flatMap((pointer) => (typeof pointer === "string" ? pointer.split("/") : []))
    .flatMap((step) => [step, step.replaceAll("~1", "/").replaceAll("~0", "~")]);
  return maskKeys(text, [...keysIn(body), ...steps], template);
}
