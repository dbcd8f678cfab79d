/** Errors of the API server can quote a whole object. These functions say what went wrong and quote none of it. */
import { isJsonObject, type Json } from "../../formats/json.ts";
import { ApiError, NetworkError, UnavailableError } from "../../kube/errors.ts";
import { groupOf, type Resource } from "../../kube/objects.ts";
import { describeRight } from "../../kube/rights.ts";
import { Failure } from "./failure.ts";
import type { Draft } from "./predict.ts";

export interface Attempt {
  readonly user: string;
  readonly verb: string;
  readonly resource: Resource;
  /** Left out if it may hold data. */
  readonly namespace?: string;
  readonly draft?: Draft;
}

/** For `.catch`. */
export function refused(attempt: Attempt): (error: unknown) => never {
  return (error) => {
    throw failureOf(error, attempt);
  };
}

/** The `Failure` for `error`, if it has one. A conflict stays as it is, since its answer is to start over. */
export function failureOf(error: unknown, { user, verb, resource, namespace, draft }: Attempt): unknown {
  if (!(error instanceof ApiError) || error.code === 409) return unreachable(error);
  if (error.code === 403 && / cannot impersonate resource /.test(error.message))
    return new Failure("Forbidden", `the right to impersonate ${user} is missing`, error.message);
  // Admission answers 403 too, in words of its own.
  if (error.code === 403 && (draft === undefined || / cannot \w+ resource /.test(error.message))) {
    const right = describeRight({ group: groupOf(resource), resource: resource.plural, verbs: [verb] });
    const where = namespace === undefined ? "" : ` in namespace ${namespace}`;
    return new Failure("Forbidden", `${user} is not allowed to ${right}${where}`, error.message);
  }
  const answer = `the server answered ${error.code} ${wordIn(error.reason)}`.trimEnd();
  if (draft === undefined || [401, 429, 502, 503, 504].includes(error.code))
    return new Failure("ApiUnavailable", `cannot ${verb} ${resource.plural}: ${answer}`, error.message);
  const causes = [...new Set(error.causes.flatMap(describeCause))].sort();
  const fields = withoutComputedKeys(causes.slice(0, 5).join(", "), draft);
  const text = `${answer}${fields && ` (${fields})`}; keelson patch diff --show-secrets gives its full message`;
  return new Failure("PatchRejected", text, error.message);
}

/** The failure for a server that cannot be reached or does not know a kind; any other error is returned as it is. */
export function unreachable(error: unknown): unknown {
  if (error instanceof UnavailableError) return new Failure(error.reason, error.message);
  if (error instanceof NetworkError)
    return new Failure("ApiUnavailable", "the API server did not answer", error.message);
  return error;
}

function describeCause(cause: Json): string[] {
  if (!isJsonObject(cause) || typeof cause.field !== "string") return [];
  return [`${cause.field}: ${wordIn(cause.reason)}`];
}

/** A webhook can put anything where a reason belongs. */
function wordIn(reason: Json | undefined): string {
  return typeof reason === "string" && /^[A-Z][A-Za-z]{0,39}$/.test(reason) ? reason : "";
}

/** `text` without the keys and path steps of a patch that its template does not spell out: they came from data. */
export function withoutComputedKeys(text: string, { type, body, template }: Draft): string {
  const keys = new Set<string>();
  const collect = (value: Json | undefined): void => {
    if (typeof value !== "object" || value === null) return;
    if (isJsonObject(value)) for (const key of Object.keys(value)) keys.add(key);
    for (const child of Object.values(value)) collect(child);
  };
  collect(body);
  for (const operation of type === "json" && Array.isArray(body) ? body.filter(isJsonObject) : []) {
    const pointers = [operation.path, operation.from].filter((pointer) => typeof pointer === "string");
    for (const step of pointers.flatMap((pointer) => pointer.split("/")))
      keys.add(step).add(step.replaceAll("~1", "/").replaceAll("~0", "~"));
  }
  const computed = [...keys].filter((key) => text.includes(key) && !template.includes(key));
  const escaped = (key: string): string => key.replace(/[^\w]/g, "\\$&");
  return computed
    .sort((left, right) => right.length - left.length)
    .reduce((masked, key) => masked.replace(new RegExp(`(?<!\\w)${escaped(key)}(?!\\w)`, "g"), "*"), text);
}
