import { isJsonObject, type Json } from "../formats/json.ts";

/** The API server answered with an error status. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly code: number;
  /** The server's machine-readable word, such as `AlreadyExists`. */
  readonly reason: string;
  readonly causes: readonly Json[];

  /** `status` is a `metav1.Status`, or whatever else a proxy sent in its place. */
  constructor(action: string, code: number, status: Json) {
    const { message, reason, details } = isJsonObject(status) ? status : { message: status, reason: "", details: null };
    super(
      `${action}: ${typeof message === "string" && message !== "" ? withoutWebhookMessage(message) : `HTTP ${code}`}`,
    );
    this.code = code;
    this.reason = typeof reason === "string" ? reason : "";
    this.causes = isJsonObject(details) && Array.isArray(details.causes) ? details.causes : [];
  }
}

/** A conversion webhook's message could quote an object, so it is removed. A connection error is kept. */
function withoutWebhookMessage(message: string): string {
  return message.replace(/(conversion webhook for .*? failed): (?!Post ").*/s, "$1; its log says why");
}

/** No answer came. Unless `sent` is false, the request may have taken effect. */
export class NetworkError extends Error {
  override readonly name = "NetworkError";
  readonly sent: boolean;

  constructor(message: string, options: { sent: boolean; cause?: unknown }) {
    super(message, options);
    this.sent = options.sent;
  }
}

/** An answer was larger than its reader allows, and the rest of it was not read. */
export class TooLargeError extends Error {
  override readonly name = "TooLargeError";
}

/** A kind cannot be read just now. `reason` can be used as the reason of a condition. */
export class UnavailableError extends Error {
  override readonly name = "UnavailableError";
  readonly reason: "KindNotFound" | "Forbidden" | "ApiUnavailable";

  constructor(reason: UnavailableError["reason"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** `reason` is a `metav1.CauseType`, such as `NamespaceTerminating`. */
export function hasCause(error: unknown, reason: string): boolean {
  return error instanceof ApiError && error.causes.some((cause) => isJsonObject(cause) && cause.reason === reason);
}

/** The server is down or in trouble, and the same request may work later. */
export function isOutage(error: unknown): boolean {
  return error instanceof NetworkError || (error instanceof ApiError && error.code >= 500);
}

/** For `.catch`: turns the given status codes into `undefined` and passes on every other error. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };
}
