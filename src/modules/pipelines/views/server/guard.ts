import type { IncomingHttpHeaders } from "node:http";
import { hashJson, hashText } from "../../../../formats/hash.ts";
import { isJsonObject, type JsonObject } from "../../../../formats/json.ts";
import { messageOf } from "../../../../formats/text.ts";
import type { Client } from "../../../../kube/client.ts";
import { Slots } from "../../../../kube/slots.ts";
import { Deadline } from "../../../../kube/timing.ts";
import type { Log } from "../../../../runtime/log.ts";
import { RecentAnswers } from "./recent.ts";
import { Refusal } from "./refusal.ts";
import type { Route } from "./route.ts";

const remembered = 4096;
const reviewTimeoutMs = 10_000;
/** Anyone who can connect can cause a review, and must not take the connections that controllers need. */
const concurrentReviews = 8;
const maxPendingReviews = 512;
const warnEveryMs = 10_000;

/** Lets the cluster decide who a caller is and what they may do. When it cannot be asked, the answer is no. */
export class Guard {
  readonly #client: Client;
  readonly #log: Log;
  readonly #closing: AbortSignal;
  readonly #users: RecentAnswers<JsonObject | undefined>;
  readonly #verdicts: RecentAnswers<boolean>;
  readonly #slots = new Slots(concurrentReviews);
  #pending = 0;
  #warnedMs = Number.NEGATIVE_INFINITY;

  constructor(client: Client, log: Log, rememberMs: number, closing: AbortSignal) {
    this.#client = client;
    this.#log = log;
    this.#closing = closing;
    this.#users = new RecentAnswers(remembered, rememberMs);
    this.#verdicts = new RecentAnswers(remembered, rememberMs);
  }

  /** Resolves to the caller's `UserInfo`. */
  async authenticate(headers: IncomingHttpHeaders): Promise<JsonObject> {
    const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
    if (token === undefined) throw new Refusal("Unauthorized", "views need a bearer token that the cluster accepts");
    const user = await this.#users.get(hashText(token, 64), performance.now(), async () => {
      const { authenticated, user } = await this.#review("authentication", "TokenReview", { token });
      return authenticated === true && isJsonObject(user) ? user : undefined;
    });
    if (user === undefined) throw new Refusal("Unauthorized", "the cluster does not accept this token");
    if (Object.keys(headers).some((name) => name.startsWith("impersonate-"))) {
      throw new Refusal("Forbidden", "views cannot be used under impersonation; send that user's own token");
    }
    return user;
  }

  async authorize({ username, uid, groups, extra }: JsonObject, route: Route): Promise<void> {
    const spec = { user: username, uid, groups, extra, ...attributesOf(route) };
    const allowed = await this.#verdicts.get(hashJson(spec, 64), performance.now(), async () => {
      return (await this.#review("authorization", "SubjectAccessReview", spec)).allowed === true;
    });
    if (!allowed) throw new Refusal("Forbidden", `User ${JSON.stringify(username)} cannot ${describe(route)}`);
  }

  async #review(api: string, kind: string, spec: JsonObject): Promise<JsonObject> {
    if (this.#pending >= maxPendingReviews) throw new Refusal("TooManyRequests", "too many callers are being checked");
    this.#pending += 1;
    const deadline = new Deadline(this.#closing, reviewTimeoutMs, () => new Error(`no answer to a ${kind} in time`));
    const { signal } = deadline;
    try {
      await this.#slots.acquire(signal);
      const path = `/apis/${api}.k8s.io/v1/${kind.toLowerCase()}s`;
      const review = await this.#client
        .request({ method: "POST", action: `create ${kind}`, path, once: false, body: { spec }, signal })
        .finally(() => this.#slots.release());
      return isJsonObject(review) && isJsonObject(review.status) ? review.status : {};
    } catch (error) {
      if (!this.#closing.aborted && performance.now() - this.#warnedMs >= warnEveryMs) {
        this.#warnedMs = performance.now();
        this.#log.warn({ error: messageOf(error) }, "cannot check a caller of the view server");
      }
      throw new Refusal("ServiceUnavailable", `the operator's ${kind} failed; its log says why`);
    } finally {
      this.#pending -= 1;
      deadline.end();
    }
  }
}

function attributesOf(route: Route): JsonObject {
  if (route.verb === "document") return { nonResourceAttributes: { verb: "get", path: route.path } };
  const { verb, group, version, resource, namespace, name } = route;
  return { resourceAttributes: { verb, group, version, resource, namespace, name } };
}

function describe(route: Route): string {
  if (route.verb === "document") return `get path "${route.path}"`;
  const { verb, group, resource, namespace, name } = route;
  const where = namespace === "" ? "at the cluster scope" : `in the namespace "${namespace}"`;
  return `${verb} resource "${resource}"${name && ` named "${name}"`} in API group "${group}" ${where}`;
}
