/** Writes pod statuses as a kubelet would. On a cluster with no node, the real Job controller reacts to them. */
import { Pod } from "../../../src/kube/objects/kinds.ts";
import { isTerminal } from "../../../src/modules/migrations/job/progress.ts";
import { until } from "../../../tools/common/wait.ts";
import type { App } from "../migrations/app.ts";
import { admin } from "./cluster.ts";

async function report(app: App, phase: string, state: object): Promise<void> {
  const isLive = (pod: Pod): boolean => !isTerminal(pod) && pod.metadata.deletionTimestamp === undefined;
  const { metadata, spec } = await until("the migration's pod", async () => (await app.jobPods()).find(isLive));
  const ready = phase === "Running";
  const containerStatuses = spec.containers.map(({ name, image }) => ({
    name,
    image,
    imageID: "sha256:simulated",
    ready,
    restartCount: 0,
    state,
  }));
  const conditions = [{ type: "Ready", status: ready ? "True" : "False" }];
  await admin.patch(
    Pod,
    metadata,
    "merge",
    { status: { phase, conditions, containerStatuses } },
    { subresource: "status" },
  );
}

export function startMigration(app: App): Promise<void> {
  return report(app, "Running", { running: {} });
}

export function endMigration(app: App, exitCode = 0, message = ""): Promise<void> {
  return report(app, exitCode === 0 ? "Succeeded" : "Failed", { terminated: { exitCode, message } });
}

/** Lets the Job for `version` succeed, and waits for that to be recorded. */
export async function migrate(app: App, version: string): Promise<void> {
  await app.reaches("JobStarting", new RegExp(`to ${version}$`));
  await endMigration(app);
  await app.migratedTo(version);
}
