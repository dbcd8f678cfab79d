import { ServiceAccount } from "../../src/kube/objects/kinds.ts";
import { Patch } from "../../src/modules/patches/api/kind.ts";
import { operatorValues } from "../cluster/commands.ts";
import { until } from "../common/wait.ts";
import { say, type TourContext, type TourStep } from "./context.ts";

const example = "examples/per-namespace";
const label = "example.com/team";

export const patchStep: TourStep = {
  title: "Patch an object that you do not own, and undo it",
  async run(tour: TourContext): Promise<void> {
    const { client, signal } = tour;
    if (tour.cluster === "existing") {
      say("Patches need a CRD and an operator for the whole cluster, so on yours the tour only shows one offline.");
      await tour.keelson(["patch", "render", "-f", "examples/cluster-setting"]);
      return;
    }
    await tour.helm(["install", "keelson-crds", "charts/keelson-crds"]);
    if (tour.cluster === "with pods") {
      const values = "patches.enabled=true,pipelines.enabled=true,clusterWide=true,migrations.enabled=false";
      await tour.helm(
        ["install", "programs", "charts/keelson", "--set", values, "--wait"],
        operatorValues(tour.images),
      );
    }
    await tour.kubectl(["apply", "-f", `${example}/given.yaml`, "-f", `${example}/rbac.yaml`]);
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
    await tour.keelson(["patch", "diff", "-f", `${example}/patch.yaml`]);
    await tour.kubectl(["apply", "-f", `${example}/patch.yaml`]);
    const patch = { namespace: "tenants", name: "team-labels" };
    await until("the Patch", async () => (await client.get(Patch, patch))?.status?.summary?.team?.inSync, { signal });
    await tour.kubectl(["get", "patches", "-n", "tenants"]);
    await tour.kubectl(["label", "serviceaccount/default", "-n", "tenants", "--overwrite", `${label}=nobody`]);
    await hasLabel("platform");
    say("Keelson has put it back. The Patch says deletionPolicy: Revert, so deleting it undoes its work:");
    await tour.kubectl(["delete", "-f", `${example}/patch.yaml`]);
    await hasLabel(undefined);
    say("The label is gone.");
  },
};
