import type { Module } from "../../runtime/manager/module.ts";
import { Schemas } from "../../runtime/target-writes/schemas.ts";
import { defaultBackoffRules } from "../../runtime/target-writes/write-backoff.ts";
import { rbacRules } from "./api/rbac.ts";
import { patchController } from "./controller/controller.ts";
import type { Timing } from "./controller/reconcile-target.ts";
import { RunnerPool } from "./controller/runner-pool.ts";
import { injectWebhook } from "./inject/webhook.ts";

export interface Settings {
  /** The account as which `/inject` makes lookups. Without one, it makes none. */
  readonly lookupAccount?: { readonly namespace: string; readonly name: string };
  readonly timing?: Partial<Timing>;
}

export function patches({ lookupAccount, timing }: Settings): Module {
  return {
    name: "patches",
    rbacRules,
    followsCrds: true,
    setUp: (setup) => {
      const schemas = new Schemas(setup.client);
      const pool = new RunnerPool(setup, schemas, {
        resyncMs: 600_000,
        pollMs: 60_000,
        backoffRules: defaultBackoffRules,
        ...timing,
      });
      return {
        controllers: [patchController(pool)],
        services: [pool],
        webhooks: [injectWebhook({ self: setup.self, lookupAccount, schemas })],
      };
    },
  };
}
