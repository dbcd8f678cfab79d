import { expect, test } from "vitest";
import { findExternalLeaders } from "../../../src/cli/doctor/checks/leaders.ts";
import { createLog } from "../../../src/runtime/log.ts";
import { LeaderElector } from "../../../src/runtime/manager/leader-election.ts";
import { staleCachesKey } from "../../../src/runtime/metrics/stale-caches.ts";
import { admin, newNamespace } from "../../support/cluster/cluster.ts";

test("a leader that has stopped following the cluster fails the check, until it follows again", async (t) => {
  const namespace = await newNamespace(t);
  let stale = "watch jobs: refused";
  const notes = () => ({ [staleCachesKey]: stale });
  const leader = new LeaderElector(admin, { namespace, name: "keelson-sample" }, "pod_1", createLog("error"), notes);
  const stop = new AbortController();
  await leader.acquire(stop.signal);
  const renewing = leader.keepRenewing(stop.signal);
  t.onTestFinished(() => stop.abort() ?? renewing);
  const findings = async () => JSON.stringify(await findExternalLeaders(admin, namespace));

  expect(await findings()).toMatch(/"fail".*no longer follows the cluster: watch jobs: refused/);
  stale = undefined;
  await expect.poll(findings, { timeout: 60_000 }).toMatch(/"ok".*pod holds Lease/);
});
