import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../../formats/json.ts";
import type { Client } from "../../kube/client/client.ts";
import type { Cache, Watched } from "../controller/cache.ts";
import type { Log } from "../log.ts";

export interface AdmissionRequest {
  readonly uid: string;
  readonly operation: "CREATE" | "UPDATE" | "DELETE" | "CONNECT";
  readonly kind?: { readonly group: string; readonly version: string; readonly kind: string };
  readonly subResource?: string;
  readonly name?: string;
  readonly namespace?: string;
  readonly userInfo?: {
    readonly username?: string;
    readonly uid?: string;
    readonly groups?: readonly string[];
    readonly extra?: Readonly<Record<string, readonly string[]>>;
  };
  /** Not validated: admission runs before the API server checks the object, and anyone may post a review. */
  readonly object?: JsonObject | null;
  readonly oldObject?: JsonObject | null;
  readonly dryRun?: boolean;
}

export type AdmissionResponse = { readonly warnings?: readonly string[] } & (
  | { readonly allowed: true /** JSON Patch operations. */; readonly patch?: readonly object[] }
  | { readonly allowed: false; readonly code: number; readonly message: string }
);

export interface WebhookContext {
  readonly cache: Cache;
  /** Unlike a module's client, it writes whether or not this process leads. */
  readonly client: Client;
  readonly log: Log;
  /** Aborts shortly before the API server would stop waiting. */
  readonly signal: AbortSignal;
  /** How long that was away when the review began. It follows the configuration's `timeoutSeconds`. */
  readonly remainingMs: number;
}

export interface Webhook {
  readonly path: string;
  /** Its module works without it, so the operator starts even if no certificate can be had. */
  readonly optional?: boolean;
  /** Kinds that it reads from the cache. They are listed before it serves. */
  readonly reads?: readonly Watched[];
  /**
   * Must have no effects on a dry run, and none at all if its configuration says `sideEffects: None`. A throw or a
   * timeout is answered with an error, which `failurePolicy` then decides on.
   */
  review(request: AdmissionRequest, context: WebhookContext): AdmissionResponse | Promise<AdmissionResponse>;
}

/** The request of an AdmissionReview, or `undefined` if `text` is not one. */
export function parseReview(text: string): AdmissionRequest | undefined {
  let review: unknown;
  try {
    review = parseJson(text);
  } catch {
    return undefined;
  }
  if (!isJsonObject(review) || review.apiVersion !== "admission.k8s.io/v1" || !isJsonObject(review.request)) {
    return undefined;
  }
  const { uid, operation, object, oldObject } = review.request;
  const objectsFit = [object, oldObject].every((value) => (value ?? null) === null || isJsonObject(value));
  return typeof uid === "string" && typeof operation === "string" && objectsFit ? (review.request as never) : undefined;
}

export function answerReview(uid: string, answer: AdmissionResponse): string {
  const { allowed, warnings } = answer;
  const patch = answer.allowed && answer.patch?.length ? Buffer.from(stringifyJson(answer.patch)) : undefined;
  const response = {
    uid,
    allowed,
    warnings,
    status: answer.allowed ? undefined : { code: answer.code, message: answer.message },
    patchType: patch && "JSONPatch",
    patch: patch?.toString("base64"),
  };
  return JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response });
}
