/** Status messages for failures of one native object. None contains a value, or a map key taken from a source object. */
import type { JsonObject } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import type { FoundResource } from "../../../../kube/client/discovery.ts";
import { keysIn, maskKeys, summarizeError } from "../../../../kube/client/error-summary.ts";
import { ApiError, hasCode, NetworkError } from "../../../../kube/errors.ts";
import { groupOf } from "../../../../kube/objects/object.ts";
import { denialReason } from "../../../../runtime/status/write-errors.ts";
import { RecordError } from "../../../../runtime/target-writes/revert-records.ts";
import type { Outcome } from "../../act/object-writer.ts";
import {
  AnnotationNotStoredError,
  ImmutableFieldError,
  SchemaMissingError,
  UnreadableAnnotationError,
} from "../../api/errors.ts";
import { accessDenied, type NotReadyReason } from "../../api/not-ready.ts";

export interface FailureContext {
  /** As in `ConfigMap shop/settings`. */
  readonly name: string;
  /** Absent if it may be a Secret's value. */
  readonly namespace: string | undefined;
  readonly resource: FoundResource;
  readonly user: string;
  readonly wanted: JsonObject | undefined;
  /** The objects that an admission policy's message could quote. Absent if they may hold a Secret's value. */
  readonly objects?: readonly (JsonObject | undefined)[];
  /** The pipeline's text. Words that appear in it are not secret, so messages may quote them. */
  readonly program: string;
}

export interface Request {
  readonly verb: string;
  readonly subresource?: string;
}

export function notReadyIn(outcome: Outcome, context: () => FailureContext): NotReadyReason | undefined {
  const failing = (message: string): NotReadyReason => ({ is: "failing", message });
  switch (outcome.is) {
    case "someone-else's":
      return failing(
        `AlreadyExists: ${context().name} was not created by this controller, so it is left alone; to add to it use type: Patcher, or set takeOver: true`,
      );
    case "contested":
      return failing(
        `${context().name}: another controller has written ${masked(outcome.fields.join(), context())}, so this row waits until it lets go`,
      );
    case "runaway":
      return failing(
        `${context().name} is not created: a cycle of controllers keeps creating objects from each other's; narrow their sources`,
      );
    case "dropped":
      return failing(
        `${context().name}: the server does not store ${masked(outcome.fields.slice(0, 3).join(", "), context())}; is it misspelt, or does a webhook remove it?`,
      );
    default:
      return undefined;
  }
}

/** Returns `undefined` for an unexpected error. */
export function notReadyFrom(
  error: unknown,
  { verb, subresource }: Request,
  context: FailureContext,
): NotReadyReason | undefined {
  const { resource, user, namespace, name } = context;
  if (error instanceof ApiError && summarizeError(error).deniedBy) {
    const plural = [resource.plural, subresource].filter(Boolean).join("/");
    return accessDenied(user, { group: groupOf(resource), resource: plural, verbs: [verb] }, namespace);
  }
  const why = causeOf(error, context);
  return why === undefined
    ? undefined
    : { is: "failing", message: `cannot ${verb === "get" ? "read" : verb} ${name}: ${why}` };
}

function causeOf(error: unknown, context: FailureContext): string | undefined {
  if (error instanceof ApiError) {
    const { answer, fields } = summarizeError(error);
    const why = denialReason(error, context.objects, context.program);
    return `${answer}${fields && ` (${masked(fields, context)})`}${why && `: ${why}`}${hasCode(error, 404) ? "; does its namespace exist?" : ""}`;
  }
  if (error instanceof NetworkError) return "the API server did not answer";
  if (error instanceof ImmutableFieldError) return masked(error.message, context);
  if (error instanceof RecordError && error.why === "too-large")
    return `the values that it would replace, and the names of its fields, ${error.message}`;
  const isPlain = [UnreadableAnnotationError, AnnotationNotStoredError, SchemaMissingError, RecordError].some(
    (type) => error instanceof type,
  );
  return isPlain ? messageOf(error) : undefined;
}

/** Hides the keys and list merge keys in a path, unless they appear in the pipeline's text. */
function masked(text: string, { wanted, program }: FailureContext): string {
  const withoutItems = text.replace(/(?<=[[,]\w+=)[^\],]*/g, (value) => (program.includes(value) ? value : "*"));
  const withoutKeys = withoutItems.replace(/(?<=\b(?:data|binaryData)(?:\.|\["))[\w.-]+/g, (key) =>
    program.includes(key) ? key : "*",
  );
  return maskKeys(withoutKeys, keysIn(wanted), `${program} data`);
}
