import type { Module } from "../../runtime/manager/module.ts";
import { Burst } from "./burst.ts";
import { migrationController } from "./controller.ts";
import { orphanController } from "./orphans.ts";
import type { Settings } from "./plan.ts";
import { requiredRights } from "./rights.ts";
import { StartEvents } from "./start-events.ts";
import { Turns } from "./turns.ts";
import { UncachedJobs } from "./uncached-jobs.ts";
import { daemonSetController } from "./waiting/controller.ts";
import { Deployments, StatefulSets } from "./watched.ts";

export function migrations(given: Settings): Module {
  return {
    name: "migrations",
    rbacRules: requiredRights,
    setUp: ({ self, leftOut }) => {
      const settings: Settings = {
        ...given,
        self,
        gate: leftOut.includes("migration-gate") ? "forbidden" : given.gate,
      };
      const shared = { turns: new Turns(), uncached: new UncachedJobs(), events: new StartEvents() };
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
