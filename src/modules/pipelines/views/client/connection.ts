/** Connects to the view server, by port-forward to the leader or directly. */
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { connect } from "node:tls";
import { messageOf, readLimitedText } from "../../../../formats/text.ts";
import { Deadline, orAbort } from "../../../../kube/async/timing.ts";
import { Client } from "../../../../kube/client/client.ts";
import { forwardPort } from "../../../../kube/client/port-forward.ts";
import type { ClusterAccess, Credentials } from "../../../../kube/config/access.ts";
import { type ClusterChoice, locateCluster } from "../../../../kube/config/locate.ts";
import { proxyFromEnvironment } from "../../../../kube/config/proxy.ts";
import { keyOf, type ObjectRef } from "../../../../kube/objects/object.ts";
import { dial } from "../../../../kube/transport/dial.ts";
import { Http1Pool } from "../../../../kube/transport/http1-pool.ts";
import { givenToken, kubeconfigToken, serviceAccountToken } from "./credentials.ts";
import { findLeader } from "./leader.ts";

export interface ViewServerChoice extends ClusterChoice {
  readonly operatorNamespace?: string;
  readonly server?: URL;
  readonly certificateAuthority?: string;
  readonly token?: string;
  readonly serviceAccount?: ObjectRef;
}

export interface ViewRequest {
  readonly path: string;
  readonly method?: string;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: Readable;
  readonly signal?: AbortSignal;
}

export interface ViewConnection {
  /** The namespace of the kubeconfig's context. */
  readonly namespace: string;
  /** Adds the token. Resolves to the answer, whatever its status. */
  send(request: ViewRequest): Promise<IncomingMessage>;
}

interface Transport {
  readonly namespace: string | undefined;
  readonly credentials: Credentials;
  readonly open: () => Promise<Socket>;
}

const handshakeTimeoutMs = 15_000;
const answerTimeoutMs = 60_000;

/** Runs `use`, then closes every connection. So does `stop`, which makes open requests fail. */
export async function withViewServer<T>(
  flags: ViewServerChoice,
  stop: AbortSignal | undefined,
  use: (connection: ViewConnection) => Promise<T>,
): Promise<T> {
  const closed = new AbortController();
  const end = (): void => closed.abort();
  stop?.throwIfAborted();
  stop?.addEventListener("abort", end);
  try {
    const transport = await orAbort(chooseTransport(flags, closed.signal), closed.signal);
    const { namespace = "default", credentials, open } = transport;
    const host = flags.server?.host ?? "localhost";
    const agent = new Http1Pool(host, open);
    closed.signal.addEventListener("abort", () => agent.destroy());
    const send = async ({ path, method, headers, body, signal }: ViewRequest): Promise<IncomingMessage> => {
      const credential = await credentials.current();
      closed.signal.throwIfAborted();
      const { authorization = "" } = credential;
      const outgoing = request({ agent, method, path, signal, headers: { ...headers, host, authorization } });
      // An error after the answer has begun also ends the answer's stream, and is reported there.
      outgoing.on("error", () => undefined);
      if (body === undefined) outgoing.end();
      else body.pipe(outgoing);
      const late = new Error(`the view server did not answer within ${answerTimeoutMs / 1000} s`);
      const timer = setTimeout(() => outgoing.destroy(late), answerTimeoutMs);
      const [response] = (await once(outgoing, "response").finally(() => clearTimeout(timer))) as [IncomingMessage];
      if (response.statusCode === 401) credentials.rejected(credential);
      return response;
    };
    return await use({ namespace, send });
  } finally {
    stop?.removeEventListener("abort", end);
    end();
  }
}

async function chooseTransport(flags: ViewServerChoice, signal: AbortSignal): Promise<Transport> {
  const { server, token, serviceAccount, certificateAuthority } = flags;
  if (server === undefined && certificateAuthority !== undefined)
    throw new Error("--certificate-authority needs --server");
  if (server !== undefined && token !== undefined) {
    // The kubeconfig is optional here. It supplies only the default namespace.
    const access = await locateCluster(flags).catch((error: unknown) => {
      if (flags.kubeconfig !== undefined || flags.context !== undefined) throw error;
      return undefined;
    });
    const credentials = givenToken(token);
    return { namespace: access?.namespace, credentials, open: await direct(server, flags, credentials, signal) };
  }
  const access = await locateCluster(flags);
  const client = Client.connect(access).with({ signal });
  signal.addEventListener("abort", () => client.close());
  const credentials =
    token !== undefined
      ? givenToken(token)
      : serviceAccount !== undefined
        ? serviceAccountToken(client, serviceAccount)
        : await kubeconfigToken(access);
  const open = server ? await direct(server, flags, credentials, signal) : tunnelled(access, client, flags, signal);
  return { namespace: access.namespace, credentials, open };
}

async function direct(
  server: URL,
  flags: ViewServerChoice,
  credentials: Credentials,
  signal: AbortSignal,
): Promise<Transport["open"]> {
  const { certificateAuthority: file } = flags;
  const unreadable = (cause: unknown): never => {
    throw new Error(`--certificate-authority: ${messageOf(cause)}`, { cause });
  };
  const ca = file === undefined ? undefined : await readLimitedText(createReadStream(file), file).catch(unreadable);
  const access = { server, ca, credentials, proxy: proxyFromEnvironment(server, process.env) };
  return async () => {
    try {
      return (await dial(access, {}, signal, ["http/1.1"])).socket;
    } catch (error) {
      const why = messageOf(error).replace("the API server", "the view server");
      throw new Error(/certificate/.test(why) ? `${why}; check --certificate-authority` : why, { cause: error });
    }
  };
}

/** Each connection goes to the current leader, but always in the namespace of the first connection. */
function tunnelled(
  access: ClusterAccess,
  client: Client,
  flags: ViewServerChoice,
  signal: AbortSignal,
): Transport["open"] {
  let namespace = flags.operatorNamespace;
  return async () => {
    const leader = await findLeader(client, namespace);
    namespace = leader.namespace;
    const tunnel = await forwardPort(access, leader, signal);
    // The API server has authenticated the far end of the tunnel, so the pod's certificate need not be verified.
    const socket = connect({ socket: tunnel, rejectUnauthorized: false });
    const deadline = new Deadline(signal, handshakeTimeoutMs, () => new Error("no answer in time"));
    try {
      await orAbort(once(socket, "secureConnect"), deadline.signal);
      return socket;
    } catch (cause) {
      socket.destroy();
      tunnel.destroy();
      const hint = "it serves views only while it leads and has a certificate";
      throw new Error(`cannot reach Pod ${keyOf(leader)} (${hint}): ${messageOf(cause)}`, { cause });
    } finally {
      deadline.end();
    }
  };
}
