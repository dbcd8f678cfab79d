import type { Server } from "node:tls";
import { messageOf } from "../../formats/text.ts";
import type { Log } from "../log.ts";
import type { KeyPair } from "./rotation.ts";

/** Serves each connection with the pair that `keyPair` gives just then. One that cannot be used is logged, once. */
export function followRenewals(server: Server, keyPair: () => KeyPair, log: Log): void {
  let tried: KeyPair | undefined;
  const renew = (): void => {
    try {
      const { cert, key } = keyPair();
      if (cert === tried?.cert && key === tried.key) return;
      tried = { cert, key };
      server.setSecureContext({ cert, key, minVersion: "TLSv1.2" });
    } catch (error) {
      log.warn({ error: messageOf(error) }, "keeping the current certificate");
    }
  };
  renew();
  // Ahead of the listener that starts the handshake.
  server.prependListener("connection", renew);
}
