/** Logs when it has listed all ConfigMaps, and when it has seen the number of changes given as its argument. */

import { Informers } from "../../src/kube/cache/informers.ts";
import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { ConfigMap } from "../../src/kube/objects/kinds.ts";

let awaited = Number(process.argv[2]);
const informers = new Informers(Client.connect(await locateCluster({})), { onListenerError: console.error });
const { informer } = informers.subscribe(
  { ...ConfigMap, namespace: "default" },
  {
    onState: (): unknown => informer.synced && console.error('{"msg":"synced"}'),
    onChange: ({ type }) => type === "modified" && --awaited === 0 && console.error('{"msg":"changed"}'),
  },
);
