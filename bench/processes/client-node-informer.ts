/** The same as `keelson-informer`, by the copy of @kubernetes/client-node in the folder that is its second argument. */
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const { KubeConfig, CoreV1Api, makeInformer } = await import(
  pathToFileURL(join(process.argv[3] ?? "", "dist/index.js")).href
);
let awaited = Number(process.argv[2]);
const config = new KubeConfig();
config.loadFromDefault();
const core = config.makeApiClient(CoreV1Api);
const informer = makeInformer(config, "/api/v1/namespaces/default/configmaps", () =>
  core.listNamespacedConfigMap({ namespace: "default" }),
);
informer.on("update", () => --awaited === 0 && console.error('{"msg":"changed"}'));
informer.on("error", console.error);
await informer.start();
console.error('{"msg":"synced"}');
