/** Downloads as kubectl does: through the proxy of the environment, trusting the system's certificates. */
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { pipeline, type Readable } from "node:stream";
import { rootCertificates } from "node:tls";
import { createGunzip } from "node:zlib";
import { maxFileBytes } from "../../formats/file-limits.ts";
import { Deadline, pause } from "../../kube/async/timing.ts";
import { systemRoots } from "../../kube/config/certificate-authorities.ts";
import { proxyFromEnvironment } from "../../kube/config/proxy.ts";
import { dial } from "../../kube/transport/dial.ts";
import { throwUnreadable } from "./source.ts";

const maxRedirects = 10;
const maxAttempts = 3;

/** `name` stands for the URL in messages. It gives up after `idleMs` in which nothing arrives. */
export async function download(url: URL, name: string, idleMs = 30_000): Promise<Buffer> {
  const deadline = new Deadline(undefined, idleMs, () => new Error(`no answer in ${idleMs / 1000} s`));
  try {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of bodyOf(await followRedirects(url, deadline))) {
      deadline.restart();
      bytes += chunk.length;
      if (bytes > maxFileBytes) throw new Error(`it is larger than ${maxFileBytes / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    return throwUnreadable(name)(deadline.signal.aborted ? deadline.signal.reason : error);
  } finally {
    deadline.end();
  }
}

async function followRedirects(first: URL, deadline: Deadline): Promise<IncomingMessage> {
  const ca = [...(await systemRoots()), ...rootCertificates].join("\n");
  for (let [url, redirects, attempts] = [first, 0, 1]; ; ) {
    deadline.restart();
    const response = await get(url, url.origin === first.origin ? first : url, ca, deadline.signal);
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if ([301, 302, 303, 307, 308].includes(statusCode) && headers.location) {
      if (++redirects > maxRedirects) throw new Error(`it redirects more than ${maxRedirects} times`);
      const next = new URL(headers.location, url);
      if (next.protocol !== "https:" && next.protocol !== url.protocol)
        throw new Error(`it redirects from ${url.protocol} to ${next.protocol}`);
      url = next;
    } else if (statusCode >= 500 && attempts++ < maxAttempts) await pause(1000, deadline.signal);
    else throw new Error(`the server answered HTTP ${statusCode}`);
  }
}

async function get(url: URL, { username, password }: URL, ca: string, signal: AbortSignal): Promise<IncomingMessage> {
  const route = { server: url, ca, proxy: proxyFromEnvironment(url, process.env) };
  const { socket } = await dial(route, {}, signal, ["http/1.1"], "the server");
  const outgoing = request({
    path: url.pathname + url.search,
    auth: username || password ? decodeURIComponent(`${username}:${password}`) : undefined,
    headers: { host: url.host, "user-agent": "keelson", "accept-encoding": "gzip" },
    createConnection: () => socket,
    signal,
  }).end();
  // Once the answer has begun, its body reports the errors.
  outgoing.on("error", () => undefined);
  const [response] = (await once(outgoing, "response")) as [IncomingMessage];
  // A body with no stated length would otherwise just end when the time is up.
  signal.addEventListener("abort", () => response.destroy(signal.reason), { once: true });
  return response;
}

function bodyOf(response: IncomingMessage): Readable {
  return response.headers["content-encoding"] === "gzip"
    ? pipeline(response, createGunzip(), () => undefined)
    : response;
}
