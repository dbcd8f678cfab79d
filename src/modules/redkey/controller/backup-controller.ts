/** Reports on a RedkeyBackup that has no servers to read. Every other backup is taken by its Redkey's reconcile. */

import { keyOf } from "../../../kube/objects/object.ts";
import { type Controller, defineController, related } from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { writeStatus } from "../../../runtime/status/status.ts";
import { Redkey } from "../api/kind.ts";
import { backupStatusOf, isAtZero, isBackupUnfinished } from "../decide/backups/backup-status.ts";
import { Backups, byBackedUpRedkey } from "../observe/watched.ts";

export const backupController: Controller = defineController({
  name: "redkeybackup",
  for: Backups,
  watches: [
    related(Redkey, ({ metadata }, cache) =>
      cache.byIndex(Backups, byBackedUpRedkey, keyOf(metadata)).map((one) => one.metadata),
    ),
  ],
  async reconcile(backup, { cache, client }): Promise<ReconcileResult> {
    const name = backup.spec.redkey;
    const redkey = cache.get(Redkey, { namespace: backup.metadata.namespace, name });
    if (!isBackupUnfinished(backup) || (redkey !== undefined && !isAtZero(redkey))) return done();
    const cause = {
      reason: "RedkeyNotFound",
      message: redkey ? `Redkey ${name} has no servers` : `There is no Redkey ${name}`,
    };
    await writeStatus(client, backup, backupStatusOf(backup, "Pending", cause, {}, Date.now()));
    return done();
  },
});
