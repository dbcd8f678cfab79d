import manifest from "../../../../package.json" with { type: "json" };
import type { Client } from "../../../kube/client/client.ts";
import type { CustomKind } from "../../../kube/objects/custom-kind.ts";
import { crdOf } from "../../../kube/objects/custom-kind-crd.ts";
import { inspectInstalledCrd } from "../../../modules/crds/commands.ts";
import { customKinds } from "../../manifests/custom-kinds.ts";
import { type Finding, fail, firstThree, ok, warn } from "./finding.ts";
import type { Install } from "./install.ts";

const install = "Install the keelson-crds chart, or: keelson manifests crds | kubectl apply -f -";
const upgrade = "Upgrade the keelson-crds chart, or: keelson manifests crds | keelson crd apply -";

/** Checks the CRDs of the modules that run. A newer CRD passes, since releases only add fields. */
export async function checkCrds(client: Client, installs: readonly Install[]): Promise<Finding[]> {
  const all = Object.entries(customKinds).flatMap(([module, kinds]) => {
    const users = installs.filter(({ modules }) => modules.some((one) => one === module));
    return users.length === 0 ? [] : kinds.map((kind) => checkCrd(client, kind, module, users));
  });
  return Promise.all(all);
}

async function checkCrd(client: Client, kind: CustomKind, module: string, users: readonly Install[]): Promise<Finding> {
  const crd = await inspectInstalledCrd(client, crdOf(kind), module);
  const { name } = crd;
  switch (crd.state) {
    case "absent":
      // Redkeys are served without it.
      if (kind.resource.kind === "RedkeyBackup")
        return warn(`${name} is not installed, so there are no backups`, upgrade);
      return fail(`${name} is not installed, so its module waits`, install);
    case "deleting":
      return fail(`${name} is being deleted, with all its objects`, `Save what is left: keelson crd backup ${name}`);
    case "not-established":
      return fail(`${name} is not established`, `See its conditions: kubectl describe crd ${name}`);
    case "established": {
      if (crd.missing.length === 0) return ok(`${name} has every field`);
      const isOurVersion = users.some(({ version = manifest.version }) => version === manifest.version);
      const problem = `${name} is older or another project's, and would drop ${firstThree(crd.missing)}`;
      return (isOurVersion ? fail : warn)(problem, upgrade);
    }
  }
}
