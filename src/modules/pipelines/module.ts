import { getHeapStatistics } from "node:v8";
import { messageOf } from "../../formats/text.ts";
import { identityOnly } from "../../kube/cache/trim.ts";
import { CustomResourceDefinition } from "../../kube/objects/kinds.ts";
import type { BindAddress } from "../../runtime/http/listener.ts";
import type { Module, ModuleSetup, Service } from "../../runtime/manager/module.ts";
import { Schemas } from "../../runtime/target-writes/schemas.ts";
import { requiredRules } from "./api/rbac.ts";
import { liveCluster } from "./cluster/cluster.ts";
import { type ControllerSettings, operatorController } from "./controller/controller.ts";
import { createLiveHost } from "./controller/live-host.ts";
import type { Limits } from "./engine/engine.ts";
import { Views } from "./views/store.ts";

export interface Settings extends ControllerSettings {
  /** Where to serve views. They are served only if the operator has a certificate. */
  readonly viewAddress?: BindAddress;
  readonly limits?: Partial<Limits>;
  /** For the rows and the source objects of all controllers together. By default half of the heap's limit. */
  readonly memoryBytes?: number;
}

export function pipelines(settings: Settings): Module {
  return {
    name: "pipelines",
    rbacRules: requiredRules,
    followsCrds: true,
    setUp: (setup) => {
      const { client, informers, namespace, scope, metrics, log } = setup;
      const connection = { client, informers, namespace, schemas: new Schemas(client) };
      const { limits, memoryBytes = getHeapStatistics().heap_size_limit / 2, viewAddress } = settings;
      const views = new Views();
      const { host, writers } = createLiveHost(metrics, {
        views,
        scope,
        log,
        compile: { limits },
        memoryBytes,
        clusterFor: (user) => liveCluster(connection, user),
      });
      const hostService: Service = {
        start: (abort) => {
          abort.addEventListener("abort", () => host.close());
          const onChange = (): void => {
            for (const controller of host.controllers) controller.retryCompile();
          };
          informers.subscribe({ ...CustomResourceDefinition, metadataOnly: true, trim: identityOnly() }, { onChange });
          writers.start(abort);
        },
        drain: () => writers.drain(),
      };
      return {
        controllers: [operatorController(host, settings)],
        services: [hostService, ...(viewAddress === undefined ? [] : [viewServer(viewAddress, views, setup)])],
      };
    },
  };
}

/** Views exist only on the leader, so a standby does not listen. */
function viewServer(address: BindAddress, views: Views, { client, log, certificate }: ModuleSetup): Service {
  let serving: Promise<{ close(): Promise<void> } | undefined> | undefined;
  const serve = async (): Promise<{ close(): Promise<void> } | undefined> => {
    const first = certificate.current;
    if (first === undefined) return undefined;
    const { serveViews } = await import("./views/server/serve.ts");
    const server = await serveViews({ address, views, client, log, keyPair: () => certificate.current ?? first });
    log.info({ server: "view", port: server.port }, "listening");
    return server;
  };
  return {
    start: () => {
      serving = serve().catch((error: unknown) => void log.error({ error: messageOf(error) }, "cannot serve views"));
    },
    drain: async () => {
      const started = serving;
      serving = undefined;
      await (await started)?.close();
    },
  };
}
