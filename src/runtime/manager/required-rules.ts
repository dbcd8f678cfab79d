import type { Scope } from "../controller/cache.ts";
import { callerAuthRules, eventRules, leaseRules, type ScopedRules } from "../rbac.ts";
import { leaseName } from "./leader-election.ts";
import type { Module } from "./module.ts";

/** The RBAC rules that an operator checks before it starts. */
export function requiredRules(options: {
  readonly modules: readonly Module[];
  readonly scope: Scope;
  readonly namespace: string;
  readonly leaderElect: boolean;
  readonly secureMetrics?: boolean;
}): ScopedRules[] {
  const { modules, scope, namespace, leaderElect, secureMetrics } = options;
  const rules = [...eventRules, ...modules.flatMap((module) => module.rbacRules)];
  const leases = leaderElect ? modules.flatMap(({ name }) => leaseRules(leaseName(name, scope))) : [];
  const watched = scope === "all" ? [undefined] : scope;
  return [
    ...watched.map((where) => ({ rules, namespace: where })),
    { rules: leases, namespace },
    { rules: secureMetrics ? callerAuthRules : [], namespace: undefined },
  ];
}
