import { hashJson, hashText } from "../../formats/hash.ts";
import { isJsonObject, type JsonObject } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { Semaphore } from "../../kube/async/semaphore.ts";
import { Deadline } from "../../kube/async/timing.ts";
import type { Client } from "../../kube/client/client.ts";
import type { Log } from "../log.ts";
import { ExpiringCache } from "./expiring-cache.ts";

const cacheSize = 4096;
const reviewTimeoutMs = 10_000;
/** Anyone who can connect can cause a review, and must not take the connections that controllers need. */
const concurrentReviews = 8;
const maxPendingReviews = 512;
const warnEveryMs = 10_000;

/** The cluster could not be asked about a caller. The message is fit for that caller. */
export class AuthUnavailableError extends Error {
  override readonly name = "AuthUnavailableError";
  readonly reason: "TooManyRequests" | "ServiceUnavailable";

  constructor(reason: AuthUnavailableError["reason"], message: string) {
    super(message);
    this.reason = reason;
  }
}

export function bearerToken(authorization = ""): string | undefined {
  return /^Bearer +(\S+)$/i.exec(authorization)?.[1];
}

/** Lets the cluster decide who calls one of our servers, and what they may do. */
export class CallerAuth {
  readonly #client: Client;
  readonly #log: Log;
  readonly #closing: AbortSignal;
  readonly #users: ExpiringCache<JsonObject | undefined>;
  readonly #decisions: ExpiringCache<boolean>;
  readonly #semaphore = new Semaphore(concurrentReviews);
  #pending = 0;
  #warnedMs = Number.NEGATIVE_INFINITY;

  constructor(client: Client, log: Log, cacheMs: number, closing: AbortSignal) {
    this.#client = client;
    this.#log = log;
    this.#closing = closing;
    this.#users = new ExpiringCache(cacheSize, cacheMs);
    this.#decisions = new ExpiringCache(cacheSize, cacheMs);
  }

  /** The `UserInfo` of a token that the cluster accepts. */
  userOf(token: string): Promise<JsonObject | undefined> {
    return this.#users.get(hashText(token, 64), performance.now(), async () => {
      const { authenticated, user } = await this.#review("authentication", "TokenReview", { token });
      return authenticated === true && isJsonObject(user) ? user : undefined;
    });
  }

  /** `attributes` holds a SubjectAccessReview's `resourceAttributes` or `nonResourceAttributes`. */
  allows({ username, uid, groups, extra }: JsonObject, attributes: JsonObject): Promise<boolean> {
    const spec = { user: username, uid, groups, extra, ...attributes };
    return this.#decisions.get(hashJson(spec, 64), performance.now(), async () => {
      return (await this.#review("authorization", "SubjectAccessReview", spec)).allowed === true;
    });
  }

  async #review(api: string, kind: string, spec: JsonObject): Promise<JsonObject> {
    if (this.#pending >= maxPendingReviews)
      throw new AuthUnavailableError("TooManyRequests", "too many callers are being checked");
    this.#pending += 1;
    const deadline = new Deadline(this.#closing, reviewTimeoutMs, () => new Error(`no answer to a ${kind} in time`));
    const { signal } = deadline;
    try {
      await this.#semaphore.acquire(signal);
      const path = `/apis/${api}.k8s.io/v1/${kind.toLowerCase()}s`;
      const review = await this.#client
        .request({ method: "POST", action: `create ${kind}`, path, once: false, body: { spec }, signal })
        .finally(() => this.#semaphore.release());
      return isJsonObject(review) && isJsonObject(review.status) ? review.status : {};
    } catch (error) {
      if (!this.#closing.aborted && performance.now() - this.#warnedMs >= warnEveryMs) {
        this.#warnedMs = performance.now();
        this.#log.warn({ error: messageOf(error) }, "cannot check a caller");
      }
      throw new AuthUnavailableError("ServiceUnavailable", `the operator's ${kind} failed; its log says why`);
    } finally {
      this.#pending -= 1;
      deadline.end();
    }
  }
}
