/** Serves the page and its data on loopback. */
import { randomBytes } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import { stringifyJson } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import { listen } from "../../../runtime/http/listener.ts";
import { parseRoute } from "../api/route.ts";
import type { Session } from "../api/snapshot.ts";
import type { Feed } from "../feeds/feed.ts";
import type { Asset } from "./assets.ts";
import { hasToken, isFromOwnPage, securityHeaders } from "./guard.ts";

export interface ServerOptions {
  readonly port: number;
  readonly assets: ReadonlyMap<string, Asset>;
  readonly session: Session;
  /** The feed of the page at this path, if there is such a page. */
  feedAt(path: string): Pick<Feed, "snapshot" | "refresh"> | undefined;
}

export interface RunningServer {
  /** The token is in its fragment, which a browser sends to no server. */
  readonly url: string;
  close(): void;
}

type Reply = Asset & { readonly status: number };

/** A request for news is answered after this long at the latest, so that the browser can tell quiet from gone. */
const holdMs = 1000;

const refusal = (status: number, text: string): Reply => ({ status, type: "text/plain", body: `${text}\n` });
const json = (value: unknown): Reply => ({ status: 200, type: "application/json", body: stringifyJson(value) });

export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const token = randomBytes(32).toString("base64url");
  const server = createServer((request, response) => {
    void answer(request, token, options)
      .catch((error: unknown) => refusal(500, messageOf(error)))
      .then(({ status, type, body }) => {
        response.writeHead(status, { ...securityHeaders, "content-type": `${type}; charset=utf-8` }).end(body);
      });
  });
  const port = await listen(server, { host: "127.0.0.1", port: options.port }, "--port");
  return {
    url: `http://127.0.0.1:${port}/#token=${token}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function answer(request: IncomingMessage, token: string, options: ServerOptions): Promise<Reply> {
  if (!isFromOwnPage(request)) return refusal(403, "Open the address that keelson ui has printed.");
  const { method, url = "" } = request;
  const [path = "", query] = url.split("?", 2);
  if (!path.startsWith("/api/")) {
    if (method !== "GET") return refusal(405, "This page is read-only.");
    // These files hold no data, and the browser needs them in order to send the token.
    const asset = options.assets.get(parseRoute(path) ? "/index.html" : path);
    return asset ? { ...asset, status: 200 } : refusal(404, "There is no such page.");
  }
  if (!hasToken(request, token)) return refusal(401, "The token is missing or wrong.");
  // A POST asks only for the page to be read again.
  if (method !== "GET" && method !== "POST") return refusal(405, "This page is read-only.");
  if (path === "/api/session") return json(options.session);
  const feed = options.feedAt(path.slice("/api".length));
  if (feed === undefined) return refusal(404, "There is no such page.");
  if (method === "GET") return json(await feed.snapshot(new URLSearchParams(query).get("known") ?? undefined, holdMs));
  feed.refresh();
  return json({});
}
