/**
 * A TCP connection to a pod's port, over a WebSocket to the API server. The first byte of each message is its channel:
 * 0 carries data both ways and 1 the reason for a failure. The server opens each with the port's number, in two bytes.
 */
import type { IncomingMessage } from "node:http";
import { Duplex } from "node:stream";
import { WebSocket } from "ws";
import { messageOf } from "../../formats/text.ts";
import { Deadline, orAbort } from "../async/timing.ts";
import type { ClusterAccess, Credential } from "../config/access.ts";
import { hasCode, NetworkError } from "../errors.ts";
import { Pod } from "../objects/kinds.ts";
import { keyOf, type ObjectRef } from "../objects/object.ts";
import { readApiError } from "../transport/api.ts";
import { dial } from "../transport/dial.ts";
import { impersonationHeaders } from "../transport/headers.ts";
import { resourcePath } from "./paths.ts";

export interface PodPort extends ObjectRef {
  readonly port: number;
}

const [dataChannel, errorChannel] = [0, 1];
const portBytes = 2;
const upgradeTimeoutMs = 30_000;
/** Load balancers drop connections that look idle. */
const pingEveryMs = 20_000;

/** `signal` covers only the opening. A closed port shows later, as an error of the stream. There is no half-close. */
export async function forwardPort(access: ClusterAccess, target: PodPort, signal: AbortSignal): Promise<Duplex> {
  const { credentials } = access;
  const credential = await orAbort(credentials.current(), signal);
  try {
    return await upgrade(access, credential, target, signal);
  } catch (error) {
    if (!hasCode(error, 401)) throw error;
    credentials.rejected(credential);
    return upgrade(access, await orAbort(credentials.current(), signal), target, signal);
  }
}

async function upgrade(
  access: ClusterAccess,
  credential: Credential,
  target: PodPort,
  parent: AbortSignal,
): Promise<Duplex> {
  const action = `forward port ${target.port} of Pod ${keyOf(target)}`;
  const { origin, pathname } = access.server;
  const path = `${pathname.replace(/\/$/, "")}${resourcePath(Pod, target.namespace, target.name, "portforward")}`;
  const { authorization } = credential;
  const { socket } = await dial(access, credential, parent, ["http/1.1"]);
  const deadline = new Deadline(parent, upgradeTimeoutMs, () => {
    return new NetworkError(`${action}: no answer within ${upgradeTimeoutMs / 1000} s`, { sent: true });
  });
  try {
    const webSocket = new WebSocket(
      `${origin.replace(/^http/, "ws")}${path}?ports=${target.port}`,
      "v4.channel.k8s.io",
      {
        createConnection: () => socket,
        headers: {
          "user-agent": "keelson",
          ...(authorization && { authorization }),
          ...impersonationHeaders(access.impersonate),
        },
        perMessageDeflate: false,
      },
    );
    const opening = new Promise<Duplex>((resolve, reject) => {
      webSocket.once("open", () => resolve(streamOver(webSocket, action)));
      webSocket.on("error", (cause) => reject(forwardError(action, cause)));
      webSocket.once("unexpected-response", (_, response: IncomingMessage) => {
        readApiError(response, action, response.statusCode ?? 0).then(reject, (cause) =>
          reject(forwardError(action, cause)),
        );
      });
    });
    return await orAbort(opening, deadline.signal);
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    deadline.end();
  }
}

function streamOver(webSocket: WebSocket, action: string): Duplex {
  const pinging = setInterval(() => webSocket.ping(), pingEveryMs).unref();
  const stream = new Duplex({
    // TLS on top takes this over, and would otherwise keep a dead connection for the next request.
    allowHalfOpen: false,
    read: () => webSocket.resume(),
    write: (chunk: Buffer, _, done) => {
      // As on a socket that the peer has closed, except that what it sent before can still be read.
      if (webSocket.readyState !== WebSocket.OPEN) done();
      else webSocket.send(Buffer.concat([Buffer.of(dataChannel), chunk]), done);
    },
    final: (done) => {
      webSocket.close();
      done();
    },
    destroy: (error, done) => {
      webSocket.terminate();
      done(error);
    },
  });
  // Nothing is delivered, and so nothing fails, before the caller has the stream and reads it.
  webSocket.pause();
  const toSkip = [portBytes, portBytes];
  webSocket.on("message", (message: Buffer) => {
    const [channel] = message;
    if (channel !== dataChannel && channel !== errorChannel) return;
    const skipped = Math.min(toSkip[channel] ?? 0, message.length - 1);
    toSkip[channel] = (toSkip[channel] ?? 0) - skipped;
    const payload = message.subarray(1 + skipped);
    if (payload.length === 0) return;
    if (channel === errorChannel) stream.destroy(forwardError(action, payload.toString()));
    else if (!stream.push(payload)) webSocket.pause();
  });
  webSocket.on("error", (cause) => stream.destroy(forwardError(action, cause)));
  webSocket.once("close", () => {
    clearInterval(pinging);
    stream.push(null);
  });
  return stream;
}

function forwardError(action: string, cause: unknown): NetworkError {
  return new NetworkError(`${action}: ${messageOf(cause)}`, { sent: true, cause });
}
