import manifest from "../../../../package.json" with { type: "json" };
import type { Client } from "../../../kube/client/client.ts";
import { crdOf } from "../../../kube/objects/custom-kind-crd.ts";
import { Crd, crdIn, diffCrd } from "../../../modules/crds/commands.ts";
import { customKinds } from "../../manifests/custom-kinds.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";
import type { Install } from "./install.ts";

const upgrade = "Upgrade the keelson-crds chart, or: keelson manifests crds | keelson crd apply -";

/** Checks the CRDs of the modules that run. A newer CRD passes, since releases only add fields. */
export async function checkCrds(client: Client, installs: readonly Install[]): Promise<Finding[]> {
  const all = Object.entries(customKinds).flatMap(([module, kinds]) => {
    const users = installs.filter(({ modules }) => modules.some((one) => one === module));
    return users.length === 0 ? [] : kinds.map((kind) => checkCrd(client, crdIn(crdOf(kind), module), users));
  });
  return Promise.all(all);
}

async function checkCrd(client: Client, wanted: Crd, users: readonly Install[]): Promise<Finding> {
  const { name } = wanted.metadata;
  const live = await client.get(Crd, { name });
  if (live === undefined) {
    const install = "Install the keelson-crds chart, or: keelson manifests crds | kubectl apply -f -";
    return fail(`${name} is not installed, so its module waits`, install);
  }
  if (live.metadata.deletionTimestamp !== undefined)
    return fail(`${name} is being deleted, with all its objects`, `Save what is left: keelson crd backup ${name}`);
  if (!live.status?.conditions?.some(({ type, status }) => type === "Established" && status === "True"))
    return fail(`${name} is not established`, `See its conditions: kubectl describe crd ${name}`);
  const missing = diffCrd(wanted, live).filter(
    ({ severity, rule }) => severity === "loss" || rule === "version-removed",
  );
  if (missing.length === 0) return ok(`${name} has every field`);
  const places = [...new Set(missing.map(({ path, version }) => path || version))];
  const some = places.slice(0, 3).join(", ") + (places.length > 3 ? ` and ${places.length - 3} more` : "");
  const isOurVersion = users.some(({ version = manifest.version }) => version === manifest.version);
  return (isOurVersion ? fail : warn)(`${name} is older or another project's, and would drop ${some}`, upgrade);
}
