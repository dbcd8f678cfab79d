/** The operator's entry: the controllers that run migrations, and the gate that holds new pods meanwhile. */
import type { Module } from "../../runtime/manager/module.ts";
import { KeyedMutex } from "./act/keyed-mutex.ts";
import { requiredRules } from "./api/rbac.ts";
import type { JobSettings, Settings } from "./api/settings.ts";
import { Burst } from "./controller/burst.ts";
import { migrationController } from "./controller/controller.ts";
import { orphanController } from "./controller/orphan-jobs.ts";
import { UncachedJobs } from "./controller/uncached-jobs.ts";
import { StartEvents } from "./observe/start-events.ts";
import { Deployments, StatefulSets } from "./observe/watched.ts";
import { daemonSetController } from "./wait-for/controller.ts";

export function migrations(given: Settings): Module {
  return {
    name: "migrations",
    rbacRules: requiredRules,
    setUp: ({ self, leftOut }) => {
      const settings: Settings = {
        ...given,
        self,
        gate: leftOut.includes("migration-gate") ? "forbidden" : given.gate,
      };
      const shared = { locks: new KeyedMutex(), uncached: new UncachedJobs(), events: new StartEvents() };
      return {
        controllers: [
          migrationController("migration", Deployments, settings, { ...shared, burst: new Burst() }),
          migrationController("migration-statefulset", StatefulSets, settings, { ...shared, burst: new Burst() }),
          daemonSetController(settings),
          orphanController(),
        ],
      };
    },
  };
}

/** The gate's code is loaded only where the gate is on. */
export async function migrationGate(settings: JobSettings, configuration: string | undefined): Promise<Module> {
  return (await import("./gate/module.ts")).gateModule(settings, configuration);
}
