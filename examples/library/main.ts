/** Follows each Service's ready addresses, as a load balancer's own controller would. The pipeline does the joining. */
import { fileURLToPath } from "node:url";
import { type Json, type JsonObject, loadOperator } from "keelson/pipelines";

function upstreamName(service: Json): Json {
  const { namespace, name } = service as JsonObject;
  return `${namespace}_${name}`.replaceAll("-", "_");
}

const operator = await loadOperator(fileURLToPath(new URL("endpoints.yaml", import.meta.url)), {
  operators: { "@upstreamName": upstreamName },
});
operator.onError((error) => console.error(error.message));
operator.view("Backend").subscribe(({ type, object: { upstream, addresses } }) => {
  console.log(`${type} ${upstream} ${type === "deleted" ? "" : addresses}`.trimEnd());
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void operator.stop());
await operator.start();
