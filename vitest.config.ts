import { defineConfig } from "vitest/config";

// Scenarios spend their time waiting on the cluster, so many run at once.
const onCluster = { testTimeout: 240_000, hookTimeout: 240_000, maxConcurrency: 12 };

export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", include: ["{src,tools}/**/*.test.ts"], testTimeout: 30_000 } },
      {
        test: {
          ...onCluster,
          name: "integration",
          include: ["test/integration/**/*.test.ts"],
          globalSetup: "test/support/control-plane.ts",
          maxWorkers: 4,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
