/** The RedkeyBackup kind, and the fields of a Redkey that are about backups. */

import * as z from "zod/mini";
import { condition, described, int32, int64, listedByType, optional } from "../../../kube/objects/custom-kind.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { backupIsImmutable, namesOneBackup } from "./cel-rules.ts";

export const s3 = z.strictObject({
  bucket: described("The bucket, which must exist.", z.string().check(z.minLength(1))),
  secret: described(
    "A Secret in this namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and optionally AWS_SESSION_TOKEN and ca.crt.",
    z.string().check(z.minLength(1)),
  ),
  endpoint: optional("The URL of an S3-compatible server. Absent means Amazon S3.", z.string(), {
    pattern: "^https?://[^@?#\\s]+$",
  }),
  region: optional("Absent means us-east-1.", z.string()),
  prefix: optional("The folder in the bucket under which new backups go.", z.string()),
});

export const backups = optional(
  "Where backups go, and when they are taken. A change restarts nothing.",
  z.strictObject({
    s3: described("The storage.", s3),
    schedule: optional(
      "In cron's five fields and in UTC, such as 0 3 * * *. Absent means only on request.",
      z.string(),
    ),
    keep: optional("How many complete scheduled backups stay. Absent means 7.", int32.check(z.minimum(1))),
  }),
);

export const restoreFrom = optional(
  "A backup that fills a new Redkey before clients can reach it. Give either backup, or s3 and path.",
  z.strictObject({
    backup: optional("A RedkeyBackup in this namespace.", z.string()),
    s3: optional("The storage.", s3),
    path: optional("The backup's folder in the bucket, as in its status.path.", z.string()),
  }),
  namesOneBackup,
);

const time = (description: string): z.ZodMiniOptional<z.ZodMiniString> =>
  optional(description, z.string(), { format: "date-time" });

export const restoreStatus = optional(
  "The restore that restoreFrom asks for. It happens once.",
  z.strictObject({
    phase: described("Copying, Verifying or Complete.", z.string()),
    from: described("The backup's name, or its bucket and path.", z.string()),
    location: optional("Its bucket and path.", z.string()),
    keys: optional("How many keys have been restored. Those that have expired are left out.", int64),
    totalKeys: optional("How many keys the backup has.", int64),
  }),
);

const spec = z.strictObject({
  redkey: described("The Redkey in this namespace to back up.", z.string().check(z.minLength(1))),
  s3: optional("The storage. Absent means that of the Redkey's spec.backups.", s3),
});

const status = z.strictObject({
  phase: described("Pending, Copying, Verifying, Complete, Failed or Deleting.", z.string()),
  s3: optional("The storage that it is in.", s3),
  path: optional("Its folder in the bucket.", z.string()),
  keys: optional("How many keys it has so far.", int64),
  totalKeys: optional("While it is copied: about how many keys it will have.", int64),
  bytes: optional("Its size so far.", int64),
  shards: optional("How many shards it was taken from.", int32),
  engine: optional("The engine and version that wrote it.", z.string()),
  startedAt: time("When its keys were read."),
  completedAt: time("When it had been verified."),
  precedesLoss: optional(
    "True if it was the last before the Redkey lost keys. Retention never removes it.",
    z.boolean(),
  ),
  failures: optional("How many attempts have failed.", int32),
  retryAt: time("When the next attempt is due."),
  conditions: optional("Ready is true once it is complete and verified.", z.array(condition), listedByType),
});

export const backupSchema = described(
  "One backup of a Redkey, in S3-compatible storage. Deleting this object leaves the backup in its bucket.",
  z.strictObject({
    spec: described("What to back up, and where to. Cannot change.", spec, backupIsImmutable),
    status: optional("How it stands.", status),
  }),
);

export type S3Settings = z.infer<typeof s3>;
export type BackupStatus = z.infer<typeof status>;
export type RestoreStatus = NonNullable<z.infer<typeof restoreStatus>>;
export type RedkeyBackupObject = KubeObject & z.infer<typeof backupSchema>;
