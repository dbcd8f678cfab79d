import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Scenarios spend their time waiting on the cluster, so many run at once.
const onCluster = { testTimeout: 240_000, hookTimeout: 240_000, globalSetup: "test/support/cluster/control-plane.ts" };

export default defineConfig({
  test: {
    // The default leaves a core free, which on two cores is half.
    maxWorkers: availableParallelism(),
    projects: [
      // Loading the source anew for each file would take longer than the tests do.
      { test: { isolate: false, name: "unit", include: ["{src,tools}/**/*.test.ts"], testTimeout: 30_000 } },
      // These compare our formats with real Helm and kubectl, and need no cluster.
      { test: { name: "oracle", include: ["test/oracle/*.test.ts"], testTimeout: 240_000, hookTimeout: 240_000 } },
      // These run real Redis and Valkey servers on loopback, and need no cluster.
      { test: { name: "redis", include: ["test/redis/*.test.ts"], testTimeout: 240_000, maxConcurrency: 8 } },
      {
        test: {
          ...onCluster,
          name: "integration",
          isolate: false,
          include: ["test/integration/**/*.test.ts"],
          maxWorkers: 3,
          maxConcurrency: 6,
          sequence: { groupOrder: 1 },
        },
      },
      // These break the cluster for everyone, so they come last and alone.
      {
        test: {
          ...onCluster,
          name: "disruptive",
          include: ["test/disruptive/*.test.ts"],
          maxWorkers: 1,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
