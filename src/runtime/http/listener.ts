import { once } from "node:events";
import type { IncomingMessage, RequestListener, Server } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../../formats/text.ts";

export interface BindAddress {
  /** Absent means every interface. */
  readonly host?: string;
  readonly port: number;
}

export interface TextResponse {
  readonly status: number;
  readonly body: string;
  readonly contentType?: string;
}

/** Resolves to the port, which the system chooses if `address` asks for port 0. `flag` is named if that fails. */
export async function listen(server: Server, { host, port }: BindAddress, flag: string): Promise<number> {
  await once(server.listen({ host, port }), "listening").catch((cause: unknown) => {
    throw new Error(`${messageOf(cause)}; choose another address with ${flag}`, { cause });
  });
  return (server.address() as AddressInfo).port;
}

export type Routes = Readonly<Record<string, (request: IncomingMessage) => TextResponse | Promise<TextResponse>>>;

/** Answers probes and scrapes. */
export function textHandler(routes: Routes): RequestListener {
  const byPath = new Map(Object.entries(routes));
  const answer = async (request: IncomingMessage): Promise<TextResponse> =>
    byPath.get((request.url ?? "").replace(/\?.*/, ""))?.(request) ?? { status: 404, body: "not found\n" };
  return (request, response) => {
    void answer(request)
      .catch((error: unknown): TextResponse => ({ status: 500, body: `${messageOf(error)}\n` }))
      .then(({ status, body, contentType = "text/plain" }) => {
        response.writeHead(status, { "content-type": contentType }).end(body);
      });
  };
}
