import { connect, createServer, type NetConnectOpts, type Server } from "node:net";

/** Joins each connection that it accepts to a new one to `target`. */
export function relayTo(target: NetConnectOpts): Server {
  return createServer({ noDelay: true }, (near) => {
    const far = connect(target).setNoDelay(true);
    near.pipe(far).pipe(near);
    near.on("error", () => far.destroy());
    far.on("error", () => near.destroy());
  });
}
