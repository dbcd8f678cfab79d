import { defineConfig } from "vitest/config";

// Started by `npm run test:compat`. The manifests choose their own names, so the files take turns.
export default defineConfig({
  test: {
    include: ["test/compat/*.test.ts"],
    reporters: ["verbose"],
    globalSetup: "test/support/cluster/control-plane.ts",
    maxWorkers: 1,
    testTimeout: 240_000,
    hookTimeout: 240_000,
  },
});
