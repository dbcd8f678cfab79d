import type { IncomingMessage } from "node:http";
import type { JsonObject } from "../../../../formats/json.ts";
import { type Log, originOf } from "../../../../runtime/log.ts";
import { StatusError } from "../status-error.ts";
import { type View, type Views, viewKey, viewVersion } from "../store.ts";
import type { Authorizer } from "./auth.ts";
import { readBody } from "./body.ts";
import { documentAt, resourceName } from "./discovery.ts";
import type { History } from "./history.ts";
import { sendList } from "./list.ts";
import { applyType, existing, type Target, type WriteResponse, write } from "./objects.ts";
import type { Reply } from "./reply.ts";
import { formatFor } from "./response-formats.ts";
import { type CollectionRoute, type ObjectRoute, parseRoute } from "./route.ts";
import { sendWatch } from "./watch.ts";

export interface HandlerContext {
  readonly views: Views;
  readonly history: History;
  readonly authorizer: Authorizer;
  readonly log: Log;
  readonly recheckMs: number;
  readonly closing: AbortSignal;
}

/** Answers one request, and never rejects. No body is read, and no view looked up, before the caller is allowed. */
export async function handleRequest(request: IncomingMessage, reply: Reply, context: HandlerContext): Promise<void> {
  try {
    const user = await context.authorizer.authenticate(request.headers);
    const route = parseRoute(request.method ?? "", request.url ?? "");
    await context.authorizer.authorize(user, route);
    switch (route.verb) {
      case "document":
        return sendDocument(reply, route.path, context.views);
      case "list":
      case "watch":
        return await sendCollection(request, reply, route, context);
      default: {
        const { code, body } = await handleObjectRequest(request, user, route, context);
        return reply.json(code, body);
      }
    }
  } catch (error) {
    if (reply.closed.aborted || request.errored) return;
    if (!(error instanceof StatusError)) context.log.error(originOf(error), "a request for views failed");
    const statusError =
      error instanceof StatusError ? error : new StatusError("InternalError", "see the operator's log");
    reply.json(statusError.code, statusError.status);
  }
}

function sendDocument(reply: Reply, path: string, views: Views): void {
  // kubectl wants protobuf here. An empty body is a valid document with no schemas.
  if (path === "/openapi/v2") {
    reply.empty("application/com.github.proto-openapi.spec.v2.v1.0+protobuf");
    return;
  }
  const document = documentAt(path, views.all());
  if (document === undefined) throw new StatusError("NotFound", "this server has only views, and none at this path");
  reply.json(200, document);
}

function sendCollection(
  request: IncomingMessage,
  reply: Reply,
  route: CollectionRoute,
  context: HandlerContext,
): Promise<void> {
  const { views, history, authorizer, recheckMs, closing } = context;
  const view = viewAt(route, context);
  const format = formatFor(view, request.headers.accept, route.query);
  const { version } = views;
  if (route.verb === "list") return sendList(reply, view, route, format, version);
  const recheck = async (): Promise<void> =>
    authorizer.authorize(await authorizer.authenticate(request.headers), route);
  return sendWatch(reply, { view, route, format, journal: history.follow(view), version, recheck, recheckMs, closing });
}

async function handleObjectRequest(
  request: IncomingMessage,
  user: JsonObject,
  route: ObjectRoute,
  context: HandlerContext,
): Promise<WriteResponse> {
  // Look the view up again after every await, since it may have been removed.
  const target = (): Target => ({ ...route, view: viewAt(route, context) });
  if (route.verb === "get") {
    const format = formatFor(target().view, request.headers.accept, route.query);
    return { code: 200, body: format.single(existing(target())) };
  }
  const body = await readBody(request);
  const isAbsent = (): boolean => !target().view.entries.has(viewKey(route));
  if (route.verb === "patch" && body.mediaType === applyType && isAbsent()) {
    await context.authorizer.authorize(user, { ...route, verb: "create" });
    if (isAbsent()) return write("create", target(), body);
  }
  return write(route.verb, target(), body);
}

function viewAt({ group, version, resource }: CollectionRoute | ObjectRoute, { views, history }: HandlerContext): View {
  const view = views.find(group, resource);
  // RBAC is case-sensitive, so only the exact resource name may match.
  if (view?.group !== group || resourceName(view) !== resource || version !== viewVersion) {
    throw new StatusError("NotFound", `there is no view ${resource} in ${group}/${version}`);
  }
  history.follow(view);
  return view;
}
