import * as z from "zod/mini";
import type { Json, JsonObject } from "../../../formats/json.ts";
import { anyObject, described, optional } from "../../../kube/objects/custom-kind.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import {
  consistentFields,
  immutable,
  neverShrinks,
  onlyBecomesReplication,
  scalesFromZeroToLastSize,
} from "./cel-rules.ts";
import { specDefaults } from "./defaults.ts";
import { confLines, resources, settings, tuning } from "./settings.ts";
import { redkeyStatus, revisionStatus } from "./status.ts";

function defaulted<T extends z.ZodMiniType>(field: T, value: Json, keywords: JsonObject = {}): T {
  return field.check(z.meta({ default: value, ...keywords }));
}

const notNegative = z.meta({ minimum: 0 });

const spec = z.strictObject({
  ...settings,
  primaries: settings.primaries.check(notNegative),
  replicasPerPrimary: defaulted(settings.replicasPerPrimary.check(notNegative), specDefaults.replicasPerPrimary),
  mode: defaulted(settings.mode, specDefaults.mode, onlyBecomesReplication),
  ephemeral: defaulted(settings.ephemeral, specDefaults.ephemeral, immutable),
  storage: settings.storage.check(z.meta(neverShrinks)),
  storageClassName: defaulted(settings.storageClassName, specDefaults.storageClassName, immutable),
  accessModes: defaulted(
    optional("Of the volumes. Cannot change.", z.array(z.enum(["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]))),
    specDefaults.accessModes,
    immutable,
  ),
  deletePVC: defaulted(settings.deletePVC, specDefaults.deletePVC),
  purgeKeysOnRebalance: defaulted(settings.purgeKeysOnRebalance, specDefaults.purgeKeysOnRebalance),
  skipIfSuperseded: defaulted(settings.skipIfSuperseded, specDefaults.skipIfSuperseded),
  config: confLines,
  backup: optional("Has no effect. See backups.", z.boolean()),
  robin: optional(
    "The operator runs no agent beside the cluster, so only config has an effect.",
    z.strictObject({
      config: tuning,
      image: optional("Has no effect.", z.string()),
      resources: optional("Has no effect.", resources),
      template: optional("Has no effect.", anyObject),
    }),
  ),
});

const revisionSpec = z.strictObject({
  sequence: described("Its place among the revisions of its Redkey, from 1.", z.int()),
  ...settings,
  replicasPerPrimary: defaulted(settings.replicasPerPrimary, specDefaults.replicasPerPrimary),
  mode: defaulted(settings.mode, specDefaults.mode),
  skipIfSuperseded: defaulted(settings.skipIfSuperseded, false),
  redisConfig: confLines,
  robinConfig: tuning,
});

// Redkey Operator's CRDs admit an object with no spec, so one may be stored already.
export const redkeySchema = described(
  "A Redis or Valkey cluster, a primary with replicas, or a single server.",
  z.strictObject({
    spec: optional("What it should be.", spec, consistentFields),
    status: optional("How it stands.", redkeyStatus),
  }),
  scalesFromZeroToLastSize,
);

export const revisionSchema = described(
  "One revision of a Redkey's spec. The operator writes these, and carries them out in order.",
  z.strictObject({
    spec: optional("The Redkey's spec at one generation.", revisionSpec),
    status: optional("How far it has been carried out.", revisionStatus),
  }),
);

export type RedkeyObject = KubeObject & z.infer<typeof redkeySchema>;
export type RedkeyConfigObject = KubeObject & z.infer<typeof revisionSchema>;
export type RedkeySpec = z.infer<typeof spec>;
export type RevisionSpec = z.infer<typeof revisionSpec>;
export type RedkeyStatus = z.infer<typeof redkeyStatus>;
export type RevisionStatus = z.infer<typeof revisionStatus>;
