import { ServiceAccount } from "../../src/kube/objects/kinds.ts";
import { Patch } from "../../src/modules/patches/api/kind.ts";
import { operatorValues } from "../cluster/commands.ts";
import { until } from "../wait.ts";
import { type Stage, say, type TourStep } from "./context.ts";

const example = "examples/per-namespace";
const label = "example.com/team";

export const patchStep: TourStep = {
  title: "Patch an object that you do not own, and undo it",
  async play(stage: Stage): Promise<void> {
    const { client, signal } = stage;
    if (stage.cluster === "theirs") {
      say("Patches need a CRD and an operator for the whole cluster, so on yours the tour only shows one offline.");
      await stage.keelson(["patch", "render", "-f", "examples/cluster-setting"]);
      return;
    }
    await stage.helm(["install", "keelson-crds", "charts/keelson-crds"]);
    if (stage.cluster === "with pods") {
      const values = "patches.enabled=true,pipelines.enabled=true,clusterWide=true,migrations.enabled=false";
      await stage.helm(
        ["install", "programs", "charts/keelson", "--set", values, "--wait"],
        operatorValues(stage.images),
      );
    }
    await stage.kubectl(["apply", "-f", `${example}/given.yaml`, "-f", `${example}/rbac.yaml`]);
    const account = { namespace: "tenants", name: "default" };
    const hasLabel = (value: string | undefined): Promise<unknown> =>
      until(
        "the label",
        async () => {
          const found = await client.get(ServiceAccount, account);
          return found !== undefined && found.metadata.labels?.[label] === value;
        },
        { signal },
      );
    await hasLabel(undefined);

    say("This Patch labels each namespace's default ServiceAccount with its team. First, what it would write:");
    await stage.keelson(["patch", "diff", "-f", `${example}/patch.yaml`]);
    await stage.kubectl(["apply", "-f", `${example}/patch.yaml`]);
    const patch = { namespace: "tenants", name: "team-labels" };
    await until("the Patch", async () => (await client.get(Patch, patch))?.status?.summary?.team?.inSync, { signal });
    await stage.kubectl(["get", "patches", "-n", "tenants"]);
    await stage.kubectl(["label", "serviceaccount/default", "-n", "tenants", "--overwrite", `${label}=nobody`]);
    await hasLabel("platform");
    say("Keelson has put it back. The Patch says deletionPolicy: Revert, so deleting it undoes its work:");
    await stage.kubectl(["delete", "-f", `${example}/patch.yaml`]);
    await hasLabel(undefined);
    say("The label is gone.");
  },
};
