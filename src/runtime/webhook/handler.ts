import type { IncomingMessage, ServerResponse } from "node:http";
import { messageOf } from "../../formats/text.ts";
import { Deadline, orAbort } from "../../kube/async/timing.ts";
import type { Client } from "../../kube/client/client.ts";
import type { Cache } from "../controller/cache.ts";
import type { TextResponse } from "../http/listener.ts";
import { bodyWithin } from "../http/request-body.ts";
import type { Log } from "../log.ts";
import type { Metrics } from "../metrics/metrics.ts";
import { answerReview, parseReview, type Webhook } from "./admission.ts";
import { answerProbe } from "./probe.ts";

export interface Route {
  readonly webhook: Webhook;
  readonly cache: Cache;
}

export interface HandlerDependencies {
  readonly client: Client;
  readonly metrics: Metrics;
  readonly log: Log;
  /** The operator's own. */
  readonly namespace: string;
}

const maxBodyBytes = 7 * 2 ** 20;

/** Answers AdmissionReviews. Whatever arrives, it answers in time and is ready for the next request. */
export function admissionHandler(
  routes: readonly Route[],
  dependencies: HandlerDependencies,
): (request: IncomingMessage, response: ServerResponse) => void {
  const { metrics } = dependencies;
  const byPath = new Map(routes.map((route) => [route.webhook.path, route]));
  return (request, response) => {
    const [path = "", query = ""] = (request.url ?? "").split("?");
    const route = byPath.get(path);
    if (route === undefined) {
      response.writeHead(404).end("no webhook is served at this path\n");
      return;
    }
    const stopTimer = metrics.webhookLatency.startTimer({ webhook: path });
    void review(route, request, reviewTimeoutMs(query), dependencies).then(
      ({ status, body, contentType = "text/plain" }) => {
        response.writeHead(status, { "content-type": contentType }).end(body);
        metrics.webhookRequests.inc({ webhook: path, code: status });
        stopTimer();
      },
    );
  };
}

/** The API server says how long it will wait; a fifth of that is kept for the answer's way back. */
function reviewTimeoutMs(query: string): number {
  const seconds = Number(/(?:^|&)timeout=(\d+)s(?:&|$)/.exec(query)?.[1]) || 10;
  return Math.min(seconds, 30) * 800;
}

async function review(
  { webhook, cache }: Route,
  incoming: IncomingMessage,
  timeoutMs: number,
  { client, log, namespace }: HandlerDependencies,
): Promise<TextResponse> {
  if (incoming.method !== "POST") return { status: 405, body: "send an AdmissionReview by POST\n" };
  const deadline = new Deadline(undefined, timeoutMs, () => new Error(`no verdict within ${timeoutMs / 1000} s`));
  const { signal } = deadline;
  const endMs = performance.now() + timeoutMs;
  try {
    const bytes = await orAbort(bodyWithin(incoming, maxBodyBytes), signal);
    if (bytes === undefined) return { status: 413, body: "the body is over 7 MiB\n" };
    const request = parseReview(bytes.toString());
    if (request === undefined) return { status: 400, body: "the body is not an admission.k8s.io/v1 AdmissionReview\n" };
    const context = { cache, log, signal, remainingMs: endMs - performance.now(), client: client.with({ signal }) };
    const answer =
      answerProbe(request, webhook.path, namespace) ??
      (await orAbort(Promise.resolve(webhook.review(request, context)), signal));
    return { status: 200, body: answerReview(request.uid, answer), contentType: "application/json" };
  } catch (error) {
    log.error({ webhook: webhook.path, error: messageOf(error) }, "admission failed");
    return { status: 500, body: "Keelson could not review this request; its log says why\n" };
  } finally {
    deadline.end();
  }
}
