/**
 * The CRD's CEL validation rules. They read defaulted fields without `has()` and contain no loops, so each stays well
 * inside the API server's cost limit even with strings of unbounded length.
 */
import { validationRules } from "../../../kube/objects/custom-kind.ts";

export const immutable = validationRules({ rule: "oldSelf == self", message: "cannot change once the Redkey exists" });

export const onlyBecomesReplication = validationRules({
  rule: "oldSelf == self || (oldSelf == 'standalone' && self == 'replication')",
  message: "cannot change once the Redkey exists, except from standalone to replication",
});

export const backupIsImmutable = validationRules({ rule: "oldSelf == self", message: "cannot change; create another" });

export const isNotDefaultUser = validationRules({
  rule: "self != 'default'",
  message: "must not be default, which Keelson and the replicas use; set auth.secret instead",
});

export const holdsNoPassword = validationRules({
  rule: "!self.matches('(^|[[:space:]])[<>#!]')",
  message: "must hold no password; passwordSecret gives it",
});

export const namesOneBackup = validationRules({
  rule: "has(self.backup) ? !has(self.s3) && !has(self.path) : has(self.s3) && has(self.path)",
  message: "give either backup, or s3 and path",
});

// No PVC can have been created from an invalid quantity, so any size may replace one.
export const neverShrinks = validationRules({
  rule: "oldSelf == self || (isQuantity(self) && (!isQuantity(oldSelf) || !quantity(self).isLessThan(quantity(oldSelf))))",
  message: "may grow but not shrink; give a quantity no smaller than the present one",
});

export const consistentFields = validationRules(
  {
    rule: "has(self.storage) != self.ephemeral",
    message: "either set storage together with ephemeral: false, or leave both out",
    fieldPath: ".storage",
  },
  {
    rule: "self.primaries < 2 || self.mode == 'cluster'",
    message: "must be 0 or 1 in standalone mode and in replication mode",
    fieldPath: ".primaries",
  },
  {
    rule: "self.replicasPerPrimary < 1 || self.mode != 'standalone'",
    message: "must be 0 in standalone mode",
    fieldPath: ".replicasPerPrimary",
  },
  {
    rule: "!has(self.upgradeStrategy) || self.upgradeStrategy != 'Failover' || self.replicasPerPrimary > 0",
    message: "Failover needs replicasPerPrimary of at least 1",
    fieldPath: ".upgradeStrategy",
  },
  {
    rule: "!has(self.externalAccess) || (has(self.auth) && has(self.auth.secret) && self.auth.secret != '') || (has(self.users) && size(self.users) > 0)",
    message: "needs auth.secret or users, or anyone who reaches the servers could read and delete the keys",
    fieldPath: ".externalAccess",
  },
);

const isScalingFromZero = [
  "has(oldSelf.spec) && has(self.spec)",
  "!self.spec.ephemeral && oldSelf.spec.primaries == 0 && self.spec.primaries > 0",
  "has(oldSelf.status) && has(oldSelf.status.lastAppliedPrimaries) && oldSelf.status.lastAppliedPrimaries > 0",
].join(" && ");

const lastReplicas = "oldSelf.status.lastAppliedReplicasPerPrimary";

/** Volumes store each node's slots and role, so all data comes back only with the same number of nodes. */
export const scalesFromZeroToLastSize = validationRules(
  {
    rule: `(${isScalingFromZero}) ? self.spec.primaries == oldSelf.status.lastAppliedPrimaries : true`,
    message: "a persistent cluster must return from 0 to status.lastAppliedPrimaries; scale it further afterwards",
    fieldPath: ".spec.primaries",
  },
  {
    rule: `(${isScalingFromZero}) ? self.spec.replicasPerPrimary == (has(${lastReplicas}) ? ${lastReplicas} : 0) : true`,
    message: "a persistent cluster must return from 0 with status.lastAppliedReplicasPerPrimary; change it afterwards",
    fieldPath: ".spec.replicasPerPrimary",
  },
);
