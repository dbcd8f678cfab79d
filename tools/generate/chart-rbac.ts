import { stringify } from "yaml";
import type { RbacRule } from "../../src/kube/rbac/access-review.ts";
import {
  gateRules,
  optionalGateRules,
  optionalRules,
  passListRules,
  requiredRules,
} from "../../src/modules/migrations/api/rbac.ts";
import * as patches from "../../src/modules/patches/api/rbac.ts";
import * as pipelines from "../../src/modules/pipelines/api/rbac.ts";
import * as redkey from "../../src/modules/redkey/api/rbac.ts";
import {
  callerAuthRules,
  certificateRules,
  crdRules,
  eventRules,
  leaseRules,
  webhookConfigurationRules,
} from "../../src/runtime/rbac.ts";
import { recordRules } from "../../src/runtime/target-writes/revert-records.ts";

export const chartRbacPath = "charts/keelson/files/rights.generated.yaml";

/** The chart's RBAC rules, from the tables that the operator checks itself against. The chart fills in `NAME`. */
export function chartRbacSource(): string {
  const rules = (rbacRules: readonly RbacRule[]): object[] =>
    rbacRules.map(({ group, resource, verbs, name }) => ({
      apiGroups: [group],
      resources: [resource],
      resourceNames: name && [name],
      verbs,
    }));
  const tables = {
    lease: rules(leaseRules("NAME")),
    certificate: rules(certificateRules("NAME")),
    mutatingConfiguration: rules(webhookConfigurationRules("mutating", "NAME")),
    validatingConfiguration: rules(webhookConfigurationRules("validating", "NAME")),
    secureMetrics: rules(callerAuthRules),
    crdGuard: rules(eventRules),
    gate: rules([...gateRules, ...optionalGateRules]),
    passList: rules(passListRules("NAME")),
    migrations: rules([...requiredRules, ...optionalRules, ...eventRules]),
    patches: rules([...patches.rbacRules, ...crdRules, ...eventRules]),
    pipelines: rules([...pipelines.requiredRules, ...callerAuthRules, ...crdRules, ...eventRules]),
    redkey: rules([...redkey.requiredRules, ...redkey.backupRules, ...eventRules]),
    redkeyNodes: rules(redkey.nodeRules),
    revertRecords: rules(recordRules),
    injectLookups: rules(patches.injectRules),
  };
  return `# Written by \`npm run generate\`.\n${stringify(tables, { aliasDuplicateObjects: false })}`;
}
