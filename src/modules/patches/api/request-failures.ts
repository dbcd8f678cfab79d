/** Turns the API server's errors into `Failure`s whose messages hold no value from an object. */
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { keysIn, maskKeys, summarizeError, unknownFieldsIn } from "../../../kube/client/error-summary.ts";
import { ApiError, NetworkError, UnavailableError } from "../../../kube/errors.ts";
import { groupOf, type Kind, type Resource } from "../../../kube/objects/object.ts";
import { isSecret } from "../../../kube/objects/secrets.ts";
import { describeRule } from "../../../kube/rbac/access-review.ts";
import { denialReason } from "../../../runtime/status/write-errors.ts";
import { Failure } from "./failure.ts";
import type { RenderedPatch } from "./patch-types.ts";

export interface FailedRequest {
  readonly user: string;
  readonly verb: string;
  readonly resource: Resource;
  /** Left out if a template computed it, since it may then hold a Secret's value. */
  readonly namespace?: string;
  readonly patch?: RenderedPatch;
  /** What `patch` was sent to. */
  readonly target?: JsonObject;
}

/** For `.catch`. */
export function throwFailure(request: FailedRequest): (error: unknown) => never {
  return (error) => {
    throw failureOf(error, request);
  };
}

/** The `Failure` for `error`, if it has one. A conflict is returned unchanged, so that the caller starts over. */
export function failureOf(error: unknown, { user, verb, resource, namespace, patch, target }: FailedRequest): unknown {
  if (!(error instanceof ApiError) || error.code === 409) return connectionFailure(error);
  const { answer, fields: allFields, deniedBy } = summarizeError(error);
  if (deniedBy === "impersonation")
    return new Failure("Forbidden", `the right to impersonate ${user} is missing`, error.message);
  if (deniedBy === "rbac" || (error.code === 403 && patch === undefined)) {
    const rule = describeRule({ group: groupOf(resource), resource: resource.plural, verbs: [verb] });
    const where = namespace === undefined ? "" : ` in namespace ${namespace}`;
    return new Failure("Forbidden", `${user} is not allowed to ${rule}${where}`, error.message);
  }
  if (patch === undefined || [401, 429, 502, 503, 504].includes(error.code))
    return new Failure("ApiUnavailable", `cannot ${verb} ${resource.plural}: ${answer}`, error.message);
  const unknown = unknownFieldsIn(error.message);
  if (unknown.length > 0) return unknownFieldsFailure(unknown, resource, patch, error.message);
  const fields = withoutComputedKeys(allFields, patch);
  const shown = target === undefined || isSecret(resource) ? undefined : [target, patch.body];
  const why = denialReason(error, shown, patch.template);
  const text = `${answer}${fields && ` (${fields})`}${why && `: ${why}`}; keelson patch diff --show-secrets gives its full message`;
  return new Failure("PatchRejected", text, error.message);
}

export function unknownFieldsFailure(
  paths: readonly string[],
  { kind }: Kind,
  patch: RenderedPatch,
  detail?: string,
): Failure {
  const shown = withoutComputedKeys(paths.slice(0, 5).join(", "), patch);
  const text = `${kind} has no field ${shown}, so nothing is written; correct its spelling or its indentation`;
  return new Failure("PatchRejected", text, detail === undefined ? text : `${text}: ${detail}`);
}

/** The failure for a server that cannot be reached or does not know a kind; any other error is returned as it is. */
export function connectionFailure(error: unknown): unknown {
  if (error instanceof UnavailableError) return new Failure(error.reason, error.message);
  if (error instanceof NetworkError)
    return new Failure("ApiUnavailable", "the API server did not answer", error.message);
  return error;
}

/** `text` without the keys and path steps of a patch that its template does not spell out: they came from a source or a lookup. */
export function withoutComputedKeys(text: string, { type, body, template }: RenderedPatch): string {
  const operations = type === "json" && Array.isArray(body) ? body.filter(isJsonObject) : [];
  const steps = operations
    .flatMap(({ path, from }) => [path, from])
    .flatMap((pointer) => (typeof pointer === "string" ? pointer.split("/") : []))
    .flatMap((step) => [step, step.replaceAll("~1", "/").replaceAll("~0", "~")]);
  return maskKeys(text, [...keysIn(body), ...steps], template);
}
