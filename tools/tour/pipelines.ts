import type { KubeObject } from "../../src/kube/objects/object.ts";
import { until } from "../common/wait.ts";
import { say, type TourContext, type TourStep } from "./context.ts";

const example = "examples/service-health";

export const pipelineStep: TourStep = {
  title: "Run an operator that is written as YAML",
  async run(tour: TourContext): Promise<void> {
    const { client, namespace, signal } = tour;
    say("This one writes on a Service how many of its pods are ready. Its test needs no cluster:");
    await tour.keelson(["pipeline", "test", `${example}/test.yaml`]);
    if (tour.cluster !== "with pods") return;

    const showsCount = async (count: string): Promise<void> => {
      const read = (): Promise<KubeObject | undefined> =>
        client.get({ apiVersion: "v1", kind: "Service" }, { namespace, name: "notes" });
      await until("the count", async () => (await read())?.metadata.annotations?.["example.com/ready"] === count, {
        signal,
      });
      await tour.kubectl(["get", "service", "notes", "-o", "jsonpath={.metadata.annotations.example\\.com/ready}"]);
    };
    await tour.kubectl(["apply", "-f", `${example}/operator.yaml`]);
    await tour.kubectl(["label", "service", "notes", "example.com/report-health=true"]);
    say("The pod of the broken version 3 is not ready:");
    await showsCount("1 of 2");
    say("Rolling back removes it, and the count follows:");
    await tour.helm(["rollback", "notes", "2"]);
    await showsCount("1 of 1");
  },
};
