import type { KubeObject } from "../../src/kube/objects/object.ts";
import { until } from "../wait.ts";
import { type Stage, say, type TourStep } from "./context.ts";

const example = "examples/service-health";

export const pipelineStep: TourStep = {
  title: "Run an operator that is written as YAML",
  async play(stage: Stage): Promise<void> {
    const { client, namespace, signal } = stage;
    say("This one writes on a Service how many of its pods are ready. Its test needs no cluster:");
    await stage.keelson(["pipeline", "test", `${example}/test.yaml`]);
    if (stage.cluster !== "with pods") return;

    const showsCount = async (count: string): Promise<void> => {
      const read = (): Promise<KubeObject | undefined> =>
        client.get({ apiVersion: "v1", kind: "Service" }, { namespace, name: "notes" });
      await until("the count", async () => (await read())?.metadata.annotations?.["example.com/ready"] === count, {
        signal,
      });
      await stage.kubectl(["get", "service", "notes", "-o", "jsonpath={.metadata.annotations.example\\.com/ready}"]);
    };
    await stage.kubectl(["apply", "-f", `${example}/operator.yaml`]);
    await stage.kubectl(["label", "service", "notes", "example.com/report-health=true"]);
    say("The pod of the broken version 3 is not ready:");
    await showsCount("1 of 2");
    say("Rolling back removes it, and the count follows:");
    await stage.helm(["rollback", "notes", "2"]);
    await showsCount("1 of 1");
  },
};
