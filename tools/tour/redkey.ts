import { Redkey } from "../../src/modules/redkey/api/kind.ts";
import { until } from "../common/wait.ts";
import { serverImages } from "../image/redis.ts";
import { say, type TourContext, type TourStep } from "./context.ts";

export const redkeyStep: TourStep = {
  title: "Scale a Valkey cluster and keep its keys",
  async run(tour: TourContext): Promise<void> {
    const { client, namespace, signal } = tour;
    const metadata = { namespace, name: "cache" };
    const isReady = async (): Promise<boolean> => {
      const found = await client.get(Redkey, metadata);
      return found?.status?.phase === "Ready" && found.status.observedGeneration === found.metadata.generation;
    };
    const cli = (...args: string[]): Promise<string> =>
      tour.kubectl(["exec", "cache-0", "--", "redis-cli", "-c", ...args]);
    await tour.helm(["upgrade", "keelson", "charts/keelson", "--reuse-values", "--set=redkey.enabled=true", "--wait"]);
    say("Creating a Redkey with three primaries.");
    const spec = { image: serverImages.valkey, primaries: 3 };
    await client.create(Redkey, { metadata, spec } as never);
    await until("the cluster", isReady, { signal });
    await cli("set", "greeting", "still-here");
    await tour.kubectl(["scale", "redkey", "cache", "--replicas=4"]);
    await until("the fourth shard", isReady, { signal });
    await tour.keelson(["redkey", "status", "cache", "-n", namespace]);
    await cli("get", "greeting");
  },
};
