import type { Module } from "../../runtime/manager/module.ts";
import { type GuardOptions, guard } from "./guard/webhook.ts";

export function crdGuard(options: GuardOptions): Module {
  return {
    name: "crd-guard",
    rbacRules: options.groups.map((group) => ({ group, resource: "*", verbs: ["list"] })),
    setUp: () => ({ webhooks: [guard(options)] }),
  };
}
