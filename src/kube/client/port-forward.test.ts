import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { type WebSocket, WebSocketServer } from "ws";
import { cachedCredentials } from "../config/access.ts";
import { forwardPort } from "./port-forward.ts";

const frame = (channel: number, payload: string | Buffer) => Buffer.concat([Buffer.of(channel), Buffer.from(payload)]);
const port = Buffer.of(0xfb, 0x20);

async function forward(serve: (peer: WebSocket, request: IncomingMessage) => void, tokens = ["good"]) {
  const peers = new WebSocketServer({ noServer: true });
  const server = createServer().on("upgrade", (request, socket, head) => {
    if (request.headers.authorization !== "Bearer good") {
      socket.end('HTTP/1.1 401 Unauthorized\r\nconnection: close\r\n\r\n{"message":"who are you"}');
      return;
    }
    // The answer and the first messages arrive together, which is the hardest timing for the client.
    socket.cork();
    peers.handleUpgrade(request, socket, head, (peer) => {
      for (const channel of [0, 1]) peer.send(frame(channel, port));
      serve(peer, request);
    });
    socket.uncork();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const access = {
    server: new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/prefix/`),
    impersonate: { user: "ann" },
    credentials: cachedCredentials(async () => ({
      credential: { authorization: `Bearer ${tokens.shift()}` },
      expiresAtMs: Number.POSITIVE_INFINITY,
    })),
  };
  return forwardPort(access, { namespace: "k", name: "p", port: 8443 }, new AbortController().signal);
}

test("the request names the pod, the port, the protocol and the user", async () => {
  const stream = await forward((peer, { url, headers }) => {
    peer.send(frame(0, `${url} ${peer.protocol} ${headers["impersonate-user"]}`));
    peer.close();
  });

  expect(await text(stream)).toBe("/prefix/api/v1/namespaces/k/pods/p/portforward?ports=8443 v4.channel.k8s.io ann");
});

test("bytes pass both ways unchanged, and the peer's close ends the stream after them", async () => {
  const sent = randomBytes(2 ** 21);
  let echoed = 0;
  const stream = await forward((peer) =>
    peer.on("message", (message: Buffer) => {
      peer.send(message);
      echoed += message.length - 1;
      if (echoed === sent.length) peer.close();
    }),
  );
  for (let start = 0; start < sent.length; start += 50_000) stream.write(sent.subarray(start, start + 50_000));

  expect((await buffer(stream)).equals(sent)).toBe(true);
});

test("text on the error channel fails the stream", async () => {
  const stream = await forward((peer) => peer.send(frame(1, "connection refused")));

  await expect(text(stream)).rejects.toThrow("forward port 8443 of Pod k/p: connection refused");
});

test("a rejected credential is renewed once, and ending the stream closes the connection", async () => {
  let closed: Promise<unknown> | undefined;
  const stream = await forward((peer) => (closed = once(peer, "close")), ["stale", "good"]);
  stream.resume().end();

  expect(await closed).toBeDefined();
  await expect(forward(() => undefined, ["stale", "stale", "good"])).rejects.toThrow("Pod k/p: who are you");
});
