import type { Module } from "../../runtime/module.ts";
import { migrationController } from "./controller.ts";
import type { Settings } from "./plan.ts";
import { requiredRights } from "./rights.ts";
import { Deployments, StatefulSets } from "./workload.ts";

export function migrations(settings: Settings): Module {
  return {
    name: "migrations",
    rights: requiredRights,
    setUp: ({ self }) => ({
      controllers: [
        migrationController("migration", Deployments, { ...settings, self }),
        migrationController("migration-statefulset", StatefulSets, { ...settings, self }),
      ],
    }),
  };
}
