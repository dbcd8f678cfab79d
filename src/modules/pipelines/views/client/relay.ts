/**
 * kubectl talks to a relay on loopback, with a certificate and a password that are made for this run. So the kubeconfig
 * holds no credential of the cluster, and outlasts the renewal of tokens and certificates and a change of leader.
 */

import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { hashText } from "../../../../formats/hash.ts";
import { messageOf } from "../../../../formats/text.ts";
import { toYaml } from "../../../../formats/yaml/to-yaml.ts";
import { alwaysValid, issueAuthority, issueLeaf } from "../../../../runtime/certificates/issue.ts";
import { StatusError } from "../status-error.ts";
import { type ViewConnection, type ViewServerChoice, withViewServer } from "./connection.ts";
import { readDocument } from "./reader.ts";

const host = "127.0.0.1";

export interface RelayHandlers {
  /** The relay serves until this resolves. */
  readonly whileServing: (url: string, kubeconfig: string) => Promise<void>;
  /** kubectl hides the message of a failure during discovery, so the caller should show it. */
  readonly onError: (message: string) => void;
}

export function relayViews(
  choice: ViewServerChoice,
  stop: AbortSignal,
  { whileServing, onError }: RelayHandlers,
): Promise<void> {
  return withViewServer(choice, stop, async (connection) => {
    await readDocument(connection, "/version", "reach the view server");
    const authority = await issueAuthority("keelson-view-relay", alwaysValid);
    const password = randomBytes(32).toString("hex");
    const pair = await issueLeaf(authority, { hosts: [host] }, alwaysValid);
    const server = createServer({ ...pair, keepAliveTimeout: 120_000 }, (request, response) => {
      if (hasPassword(password, request)) void relay(request, response, connection, onError);
      else
        refuse(response, new StatusError("Unauthorized", "use the kubeconfig of this run of keelson view kubeconfig"));
    });
    await once(server.listen({ host, port: 0 }), "listening");
    try {
      const url = `https://${host}:${(server.address() as AddressInfo).port}`;
      await whileServing(url, kubeconfigText(url, authority.cert, password, connection.namespace));
    } finally {
      server.close().closeAllConnections();
    }
  });
}

function hasPassword(password: string, { headers: { authorization = "" } }: IncomingMessage): boolean {
  const digest = (text: string): Buffer => Buffer.from(hashText(text, 64));
  return timingSafeEqual(digest(authorization), digest(`Bearer ${password}`));
}

async function relay(
  request: IncomingMessage,
  response: ServerResponse,
  connection: ViewConnection,
  onError: RelayHandlers["onError"],
): Promise<void> {
  const gone = new AbortController();
  response.once("close", () => {
    if (!response.writableFinished) gone.abort();
  });
  try {
    const { method, url: path = "/", headers } = request;
    const answer = await connection.send({ method, path, headers, body: request, signal: gone.signal });
    response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
    await pipeline(answer, response);
  } catch (error) {
    if (response.headersSent || gone.signal.aborted) response.destroy();
    else {
      onError(messageOf(error));
      refuse(response, new StatusError("ServiceUnavailable", messageOf(error)));
    }
  }
}

function refuse(response: ServerResponse, { code, status }: StatusError): void {
  response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(status));
}

function kubeconfigText(server: string, ca: string, token: string, namespace: string): string {
  const name = "keelson-views";
  return toYaml({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster: { server, "certificate-authority-data": Buffer.from(ca).toString("base64") } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  });
}
