import type { IncomingMessage } from "node:http";
import type { JsonObject } from "../../../../formats/json.ts";
import { type Log, originOf } from "../../../../runtime/log.ts";
import { type View, type Views, viewKey, viewVersion } from "../store.ts";
import type { Guard } from "./auth.ts";
import { readBody } from "./body.ts";
import { documentAt, resourceName } from "./discovery.ts";
import type { History } from "./history.ts";
import { sendList } from "./list.ts";
import { applyType, existing, type Outcome, type Target, write } from "./objects.ts";
import type { Reply } from "./reply.ts";
import { formFor } from "./response-formats.ts";
import { type CollectionRoute, type ObjectRoute, parseRoute } from "./route.ts";
import { Refusal } from "./status-error.ts";
import { sendWatch } from "./watch.ts";

export interface Service {
  readonly views: Views;
  readonly history: History;
  readonly guard: Guard;
  readonly log: Log;
  readonly recheckMs: number;
  readonly closing: AbortSignal;
}

/** Answers one request, and never rejects. No body is read, and no view looked up, before the caller is allowed. */
export async function answer(request: IncomingMessage, reply: Reply, service: Service): Promise<void> {
  try {
    const user = await service.guard.authenticate(request.headers);
    const route = parseRoute(request.method ?? "", request.url ?? "");
    await service.guard.authorize(user, route);
    switch (route.verb) {
      case "document":
        return sendDocument(reply, route.path, service.views);
      case "list":
      case "watch":
        return await sendCollection(request, reply, route, service);
      default: {
        const { code, body } = await outcomeOf(request, user, route, service);
        return reply.json(code, body);
      }
    }
  } catch (error) {
    if (reply.over.aborted || request.errored) return;
    if (!(error instanceof Refusal)) service.log.error(originOf(error), "a request for views failed");
    const refusal = error instanceof Refusal ? error : new Refusal("InternalError", "see the operator's log");
    reply.json(refusal.code, refusal.status);
  }
}

function sendDocument(reply: Reply, path: string, views: Views): void {
  // kubectl wants this as protobuf, in which no bytes at all are a document that constrains nothing.
  if (path === "/openapi/v2") {
    reply.empty("application/com.github.proto-openapi.spec.v2.v1.0+protobuf");
    return;
  }
  const document = documentAt(path, views.all());
  if (document === undefined) throw new Refusal("NotFound", "this server has only views, and none at this path");
  reply.json(200, document);
}

function sendCollection(
  request: IncomingMessage,
  reply: Reply,
  route: CollectionRoute,
  service: Service,
): Promise<void> {
  const { views, history, guard, recheckMs, closing } = service;
  const view = viewAt(route, service);
  const form = formFor(view, request.headers.accept, route.query);
  const { version } = views;
  if (route.verb === "list") return sendList(reply, view, route, form, version);
  const recheck = async (): Promise<void> => guard.authorize(await guard.authenticate(request.headers), route);
  return sendWatch(reply, { view, route, form, journal: history.follow(view), version, recheck, recheckMs, closing });
}

async function outcomeOf(
  request: IncomingMessage,
  user: JsonObject,
  route: ObjectRoute,
  service: Service,
): Promise<Outcome> {
  // Looked up anew after every wait, in which the view may have been removed.
  const target = (): Target => ({ ...route, view: viewAt(route, service) });
  if (route.verb === "get") {
    const form = formFor(target().view, request.headers.accept, route.query);
    return { code: 200, body: form.single(existing(target())) };
  }
  const body = await readBody(request);
  const isAbsent = (): boolean => !target().view.entries.has(viewKey(route));
  if (route.verb === "patch" && body.mediaType === applyType && isAbsent()) {
    await service.guard.authorize(user, { ...route, verb: "create" });
    if (isAbsent()) return write("create", target(), body);
  }
  return write(route.verb, target(), body);
}

function viewAt({ group, version, resource }: CollectionRoute | ObjectRoute, { views, history }: Service): View {
  const view = views.find(group, resource);
  // RBAC tells cases apart, so only one spelling may lead to a view.
  if (view?.group !== group || resourceName(view) !== resource || version !== viewVersion) {
    throw new Refusal("NotFound", `there is no view ${resource} in ${group}/${version}`);
  }
  history.follow(view);
  return view;
}
