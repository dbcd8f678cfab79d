/** `keelson ui`. */
import { messageOf } from "../../formats/text.ts";
import { aborted } from "../../kube/async/timing.ts";
import { Client } from "../../kube/client/client.ts";
import { type ClusterChoice, locateCluster } from "../../kube/config/locate.ts";
import { printProgress, printText } from "../common/print.ts";
import type { InputFlags } from "../plan/flags.ts";
import { parseRoute } from "./api/route.ts";
import { Feeds } from "./feeds/feeds.ts";
import { openManifests } from "./feeds/manifests.ts";
import { type Scope, sourceOf } from "./feeds/sources.ts";
import { loadAssets } from "./server/assets.ts";
import { openBrowser } from "./server/browser.ts";
import { startServer } from "./server/server.ts";

interface Flags extends ClusterChoice, InputFlags {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly port?: number;
  readonly open: boolean;
}

export async function ui(flags: Flags): Promise<void> {
  const assets = await loadAssets();
  const manifests = await openManifests(flags);
  const hasPlan = manifests !== undefined;
  const access = await locateCluster(flags);
  const namespace = flags.namespace ?? access.namespace ?? "default";
  const scope: Scope = { namespace, allNamespaces: flags.allNamespaces === true, manifests };
  const client = Client.connect(access);
  const feeds = new Feeds(client);
  const server = await startServer({
    port: flags.port ?? 0,
    assets,
    session: { cluster: access.server.host, namespace: scope.allNamespaces ? undefined : namespace, hasPlan },
    feedAt: (path) => {
      const route = parseRoute(path);
      const source = route && sourceOf(route, scope);
      return source && feeds.get(path, source);
    },
  });

  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => stop.abort());
  const url = hasPlan ? server.url.replace("/#", "/plan#") : server.url;
  printText(url);
  printProgress("Whoever has this address on this machine can see what you can. Press Ctrl-C to stop.");
  const opening = flags.open ? openBrowser(url, stop.signal) : undefined;
  const opened = opening?.catch((error: unknown) => printProgress(`Could not start a browser: ${messageOf(error)}`));
  await aborted(stop.signal);
  server.close();
  feeds.stop();
  client.close();
  await opened;
}
