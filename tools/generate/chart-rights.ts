import { stringify } from "yaml";
import type { Right } from "../../src/kube/rbac/access-review.ts";
import {
  gateRights,
  optionalGateRights,
  optionalRights,
  passListRights,
  requiredRights,
} from "../../src/modules/migrations/rights.ts";
import * as patches from "../../src/modules/patches/rights.ts";
import * as pipelines from "../../src/modules/pipelines/rights.ts";
import * as redkey from "../../src/modules/redkey/rights.ts";
import {
  callerRights,
  certificateRights,
  configurationRights,
  crdRights,
  eventRights,
  leaseRights,
} from "../../src/runtime/manager/rbac.ts";
import { recordRights } from "../../src/runtime/targets/records.ts";

export const chartRightsPath = "charts/keelson/files/rights.generated.yaml";

/** The chart's RBAC rules, from the tables that the operator checks itself against. The chart fills in `NAME`. */
export function chartRightsSource(): string {
  const rules = (rights: readonly Right[]): object[] =>
    rights.map(({ group, resource, verbs, name }) => ({
      apiGroups: [group],
      resources: [resource],
      resourceNames: name && [name],
      verbs,
    }));
  const tables = {
    lease: rules(leaseRights("NAME")),
    certificate: rules(certificateRights("NAME")),
    mutatingConfiguration: rules(configurationRights("mutating", "NAME")),
    validatingConfiguration: rules(configurationRights("validating", "NAME")),
    secureMetrics: rules(callerRights),
    crdGuard: rules(eventRights),
    gate: rules([...gateRights, ...optionalGateRights]),
    passList: rules(passListRights("NAME")),
    migrations: rules([...requiredRights, ...optionalRights, ...eventRights]),
    patches: rules([...patches.requiredRights, ...crdRights, ...eventRights]),
    pipelines: rules([...pipelines.requiredRights, ...callerRights, ...crdRights, ...eventRights]),
    redkey: rules([...redkey.requiredRights, ...eventRights]),
    redkeyNodes: rules(redkey.nodeRights),
    revertRecords: rules(recordRights),
    injectLookups: rules(patches.injectRights),
  };
  return `# Written by \`npm run generate\`.\n${stringify(tables, { aliasDuplicateObjects: false })}`;
}
