/** The module's errors, and how to describe an API error without quoting an object's values. */
import { messageOf } from "../../../formats/text.ts";
import { summarizeError } from "../../../kube/client/error-summary.ts";
import { ApiError, NetworkError } from "../../../kube/errors.ts";

/** Why a request about a custom object failed, without validation or webhook messages, which could quote values. */
export function describeRequestError(error: unknown): string {
  if (!(error instanceof ApiError)) return messageOf(error);
  const { answer, fields, deniedBy } = summarizeError(error);
  // These messages name a permission, a namespace or a conversion webhook, and no value.
  const isConversion = error.code === 500 && /conversion webhook for .* failed/.test(error.message);
  if (deniedBy !== undefined || error.code === 404 || isConversion) return messageOf(error);
  const [, refuser] =
    /((?:webhook|ValidatingAdmissionPolicy) ["'][\w.-]+["'])(?: denied| with binding|: )/.exec(error.message) ?? [];
  return `${answer}${fields && ` for ${fields}`}${refuser ? `, because of the ${refuser}` : ""}`;
}

/** The CRD was changed by someone else after it was checked. */
export class StaleCrdError extends Error {}

/** A conversion webhook failed. The message never includes the webhook's own, which could quote an object. */
export class WebhookError extends Error {}

/** Whether the request itself failed, as opposed to a fault in Keelson or an interruption. */
export function isRequestError(error: unknown): error is ApiError | NetworkError {
  return error instanceof ApiError || error instanceof NetworkError;
}
