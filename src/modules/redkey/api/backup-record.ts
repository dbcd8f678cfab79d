/** Where a backup is. It is kept in an annotation too, since tools that restore objects leave their status out. */

import * as z from "zod/mini";
import type { Labels } from "../../../formats/selector.ts";
import { type S3Settings, s3 } from "./backup-schema.ts";
import type { BlockedReason } from "./blocked-error.ts";
import type { RedkeyBackup } from "./kind.ts";

/** Without the credentials. */
export interface BackupPlace {
  readonly s3: S3Settings;
  readonly path: string;
}

const recordAnnotation = "keelson.dev/backup";
const recordSchema = z.object({ version: z.literal(1), name: z.string(), uid: z.string(), s3, path: z.string() });

export function backupRecordOf({ metadata: { name, uid } }: RedkeyBackup, { s3, path }: BackupPlace): Labels {
  return { [recordAnnotation]: JSON.stringify({ version: 1, name, uid, s3, path }) };
}

/**
 * For an object that stands for a backup which an earlier one took: its place, or why that cannot be read. A copy of a
 * manifest under another name asks for a new backup.
 */
export function inheritedPlaceOf({ metadata }: RedkeyBackup): BackupPlace | BlockedReason | undefined {
  const text = metadata.annotations?.[recordAnnotation];
  if (text === undefined) return undefined;
  try {
    const { name, uid, s3, path } = z.parse(recordSchema, JSON.parse(text));
    return name === metadata.name && uid !== metadata.uid ? { s3, path } : undefined;
  } catch {
    return {
      reason: "UnknownFormat",
      message: `the annotation ${recordAnnotation} of RedkeyBackup ${metadata.name} is in no format that this Keelson knows`,
    };
  }
}

export function urlOf({ s3, path }: BackupPlace): string {
  return `s3://${s3.bucket}/${path}`;
}
