import type { IncomingHttpHeaders } from "node:http";
import type { JsonObject } from "../../../../formats/json.ts";
import { AuthUnavailableError, bearerToken, type CallerAuth } from "../../../../runtime/http/caller-auth.ts";
import { StatusError } from "../status-error.ts";
import type { Route } from "./route.ts";

/** Checks callers with the cluster's TokenReview and SubjectAccessReview. If a review fails, the request is refused. */
export class Authorizer {
  readonly #callers: CallerAuth;

  constructor(callers: CallerAuth) {
    this.#callers = callers;
  }

  /** Resolves to the caller's `UserInfo`. */
  async authenticate(headers: IncomingHttpHeaders): Promise<JsonObject> {
    const token = bearerToken(headers.authorization);
    if (token === undefined)
      throw new StatusError("Unauthorized", "views need a bearer token that the cluster accepts");
    const user = await this.#callers.userOf(token).catch(refuse);
    if (user === undefined) throw new StatusError("Unauthorized", "the cluster does not accept this token");
    if (Object.keys(headers).some((name) => name.startsWith("impersonate-"))) {
      throw new StatusError("Forbidden", "views cannot be used under impersonation; send that user's own token");
    }
    return user;
  }

  async authorize(user: JsonObject, route: Route): Promise<void> {
    const allowed = await this.#callers.allows(user, attributesOf(route)).catch(refuse);
    if (!allowed) throw new StatusError("Forbidden", `User ${JSON.stringify(user.username)} cannot ${describe(route)}`);
  }
}

function refuse(error: unknown): never {
  throw error instanceof AuthUnavailableError ? new StatusError(error.reason, error.message) : error;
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
