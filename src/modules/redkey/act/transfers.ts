/** Runs a Redkey's backup, restore, check or deletion in the background, since it can outlast any reconcile. */

import { setMaxListeners } from "node:events";
import type { Secret } from "../../../kube/objects/kinds.ts";
import { secretText } from "../../../kube/objects/secret-data.ts";
import { safeMessageOf } from "../../../runtime/status/write-errors.ts";
import type { S3Settings } from "../api/backup-schema.ts";
import { BlockedError, hasReason } from "../api/blocked-error.ts";
import type { Bucket, Progress, Summary, TransferContext } from "../backup/transfer/types.ts";
import type { StartTransfer } from "../decide/common/decision.ts";
import type { Transfer } from "../observe/backups.ts";

/** Each holds buffers for its uploads, so their number bounds the operator's memory. */
const maxTransfers = 2;
const cleanUpMs = 30_000;
/** As the reason of an abort: the backup is not wanted any more. */
const discarded = new Error("the backup was deleted");

export interface TransferDependencies extends Pick<TransferContext, "connect" | "beforeWrite"> {
  readSecret(name: string): Promise<Secret | undefined>;
  onEnd(): void;
}

export class Transfers {
  /** The one that runs, or else the last. */
  current: Transfer | undefined;
  /** Those of every Redkey that are running. */
  readonly #running: Set<AbortController>;
  readonly #dependenciesFor: (signal: AbortSignal) => TransferDependencies;
  #abort: AbortController | undefined;

  constructor(running: Set<AbortController>, dependenciesFor: (signal: AbortSignal) => TransferDependencies) {
    this.#running = running;
    this.#dependenciesFor = dependenciesFor;
  }

  get isLimitReached(): boolean {
    return this.#running.size >= maxTransfers;
  }

  /** Does nothing at the limit. The next decision then asks again. */
  start(action: StartTransfer): void {
    if (this.isLimitReached) return;
    const { id, runIds } = action;
    const { failure, failures = 0 } = this.current?.id === id ? this.current : {};
    this.cancel();
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    this.#abort = abort;
    this.#running.add(abort);
    this.current = { id, runIds, failure, failures };
    const dependencies = this.#dependenciesFor(abort.signal);
    const update = (fields: Partial<Transfer>): void => {
      if (!abort.signal.aborted) this.current = { id, runIds, failures, progress: this.current?.progress, ...fields };
    };
    // Progress shows that the user has removed the cause. Any other failure may yet come again.
    const onProgress = (progress: Progress): void =>
      update({ progress, failure: failure?.needsUser ? undefined : failure });
    void run(action, dependencies, { ...dependencies, onProgress, signal: abort.signal })
      .then(
        (summary) => ({ summary }),
        (error: unknown) => ({ failure: failureOf(error), failures: failures + 1 }),
      )
      .then((outcome) => {
        this.#running.delete(abort);
        update({ ...outcome, endedMs: Date.now() });
        dependencies.onEnd();
      });
  }

  cancel(discardsFiles = false): void {
    this.#abort?.abort(discardsFiles ? discarded : undefined);
    this.current = undefined;
  }
}

async function run(
  { kind, place: { s3, path }, shards }: StartTransfer,
  { readSecret }: TransferDependencies,
  context: TransferContext,
): Promise<Summary | undefined> {
  const location = { bucket: bucketOf(s3, await readSecret(s3.secret)), path };
  const { checkBackup, deleteBackup, restoreBackup, takeBackup } = await import("../backup/engine.ts");
  if (kind === "restore") return restoreBackup(location, shards, context);
  if (kind === "check") return checkBackup(location, context.signal);
  if (kind === "delete") return void (await deleteBackup(location, context));
  try {
    return await takeBackup(location, shards, context);
  } catch (error) {
    // Files with no manifest are of no use, and would stay for ever if this was the last attempt.
    const signal = context.signal.reason === discarded ? AbortSignal.timeout(cleanUpMs) : context.signal;
    const hasNoManifest = (cause: unknown): boolean => hasReason(cause, "BackupNotFound");
    if (await checkBackup(location, signal).then(() => false, hasNoManifest))
      await deleteBackup(location, { ...context, signal }).catch(() => undefined);
    throw error;
  }
}

function bucketOf({ bucket, endpoint, region, secret: name }: S3Settings, secret: Secret | undefined): Bucket {
  if (secret === undefined)
    throw new BlockedError("SecretNotFound", `there is no Secret ${name}, which s3.secret names`);
  // No credential has a space in it, and a file that a Secret was made from often ends in a newline.
  const read = (key: string): string | undefined => secretText(secret, key).trim() || undefined;
  const [accessKeyId, secretAccessKey] = [read("AWS_ACCESS_KEY_ID"), read("AWS_SECRET_ACCESS_KEY")];
  if (accessKeyId === undefined || secretAccessKey === undefined)
    throw new BlockedError(
      "SecretNotFound",
      `Secret ${name} needs the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`,
    );
  return {
    bucket,
    endpoint,
    region,
    accessKeyId,
    secretAccessKey,
    sessionToken: read("AWS_SESSION_TOKEN"),
    ca: read("ca.crt"),
  };
}

function failureOf(error: unknown): Transfer["failure"] {
  const needsUser = error instanceof BlockedError;
  return { reason: needsUser ? error.reason : "TransferFailed", message: safeMessageOf(error), needsUser };
}
