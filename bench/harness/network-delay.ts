import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { Environment } from "./environment.ts";

/** The administrator's kubeconfig, through a relay that holds every byte up for half of `roundTripMs` each way. */
export async function delayedKubeconfig({ access, folder }: Environment, roundTripMs: number): Promise<string> {
  const pass = (from: Socket, to: Socket): void => {
    from.on("data", (bytes) => setTimeout(() => to.write(bytes), roundTripMs / 2));
    from.on("error", () => undefined).on("close", () => to.destroy());
  };
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: access.server.hostname, port: Number(access.server.port), noDelay: true });
    pass(near, far);
    pass(far, near);
  });
  await once(relay.listen(0, "127.0.0.1").unref(), "listening");
  const path = join(folder, "distant.kubeconfig");
  const direct = await readFile(join(folder, "kubeconfig"), "utf8");
  await writeFile(path, direct.replace(access.server.host, `127.0.0.1:${(relay.address() as AddressInfo).port}`));
  return path;
}
