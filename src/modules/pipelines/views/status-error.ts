import type { JsonObject } from "../../../formats/json.ts";

const codes = {
  BadRequest: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  MethodNotAllowed: 405,
  AlreadyExists: 409,
  Conflict: 409,
  Expired: 410,
  RequestEntityTooLarge: 413,
  UnsupportedMediaType: 415,
  Invalid: 422,
  TooManyRequests: 429,
  InternalError: 500,
  ServiceUnavailable: 503,
} as const;

/** An error response. The caller may not be allowed to read objects, so the message never quotes a stored value. */
export class StatusError extends Error {
  override readonly name = "Refusal";
  readonly code: number;
  /** A `metav1.Status`. */
  readonly status: JsonObject;

  constructor(reason: keyof typeof codes, message: string, details?: JsonObject) {
    super(message);
    const code = codes[reason];
    this.code = code;
    this.status = { apiVersion: "v1", kind: "Status", metadata: {}, status: "Failure", message, reason, details, code };
  }
}
