import { defineConfig } from "vitest/config";

// The files of a worker share their modules, as loading the source anew takes seconds for each.
const patient = { testTimeout: 480_000, hookTimeout: 300_000, isolate: false };

// Started by `npm run test:e2e`, which provides the cluster.
export default defineConfig({
  test: {
    reporters: ["verbose"],
    projects: [
      { test: { ...patient, name: "e2e", include: ["test/e2e/*.test.ts"], maxWorkers: 2, maxConcurrency: 5 } },
      {
        test: {
          ...patient,
          name: "matrix",
          testTimeout: 900_000,
          include: ["test/e2e/redkey-matrix/*.test.ts", "test/e2e/redkey*.test.ts"],
          maxWorkers: 1,
          maxConcurrency: 6,
        },
      },
      {
        test: {
          ...patient,
          name: "redkey",
          testTimeout: 900_000,
          include: ["test/e2e/redkey-production/*.test.ts"],
          maxWorkers: 2,
          maxConcurrency: 4,
        },
      },
      {
        test: {
          ...patient,
          name: "defaults",
          include: ["test/e2e/defaults/*.test.ts"],
          maxWorkers: 1,
          maxConcurrency: 10,
        },
      },
      // What `npm run test:versions` runs on each version: one file for each module, and one for the gate.
      {
        test: {
          ...patient,
          name: "main",
          include: ["test/e2e/{migrations,gate,patches,pipelines,redkey,crd-guard}.test.ts"],
          maxWorkers: 2,
          maxConcurrency: 5,
        },
      },
      { test: { ...patient, name: "product", include: ["test/e2e/product/*.test.ts"], maxWorkers: 1 } },
      {
        test: { ...patient, name: "argocd", include: ["test/e2e/argocd/*.test.ts"], maxWorkers: 1, maxConcurrency: 8 },
      },
      { test: { ...patient, name: "upgrade", include: ["test/e2e/upgrade/*.test.ts"], maxWorkers: 1 } },
      // A cordon is felt by every Redkey in the cluster, so the files of these two run one at a time.
      { test: { ...patient, name: "drains", include: ["test/e2e/drains/*.test.ts"], maxWorkers: 1 } },
      { test: { ...patient, name: "chaos", include: ["test/e2e/redkey-chaos/*.test.ts"], maxWorkers: 1 } },
      { test: { ...patient, name: "faults", include: ["test/e2e/operator-faults/*.test.ts"] } },
      { test: { ...patient, name: "commands", include: ["test/e2e/commands/*.test.ts"], maxWorkers: 1 } },
    ],
  },
});
