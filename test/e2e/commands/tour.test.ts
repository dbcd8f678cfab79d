import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, expect, test } from "vitest";
import { inRepository } from "../../../tools/common/paths.ts";
import { run } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { defaultImage } from "../../../tools/image/names.ts";

const scratch = await mkdtemp(join(tmpdir(), "tour-"));
const env = { TMPDIR: scratch };
const npm = (...args) => run("npm", ["--silent", ...args], { cwd: inRepository("."), env });
const clusterFolders = async () => (await readdir(scratch)).filter((name) => name.startsWith("keelson-"));
const cgroups = async () =>
  (await run("find", ["/sys/fs/cgroup", "-maxdepth", "6", "-name", "keelson-*"]).catch(String)).trim();
const cgroupsBefore = await cgroups();

afterEach(async () => {
  expect([await clusterFolders(), await cgroups()]).toEqual([[], cgroupsBefore]);
});
afterAll(() => rm(scratch, { recursive: true }));

test("the tour shows a migration and a failure, keeps its cluster if asked, and plays again on it as an existing one", async () => {
  const output = await npm("start", "--", "--keep");
  const [exports, kubeconfig] = /export KUBECONFIG=(\S+) .*/.exec(output);
  try {
    expect(output).toMatch(
      /Succeeded: Migrated to 1.*Succeeded: Migrated to 2.*pinned.*Failed: Migration to 3 failed.*notes-worker +\S+:3 +<none> +keelson.dev\/migration.*contains null values/s,
    );
    expect(output).toMatch(
      /\+ metadata.labels\["example.com\/team"\]: platform.*InSync.*put it back.*label is gone.*1 of 2.*1 of 1.*cache-3.*get greeting\s+still-here/s,
    );
    expect(output).toMatch(/default\/orders: spec.backupSchedule is pruned.*orders +0 3 \* \* \*/s);
    expect(output).toMatch(
      /keelson plan -f -.*runs a migration to 2.*Held until it succeeds: its own new pods, deployment\/notes-worker.*Safe: .*helm upgrade notes.*in your browser.* ui -n default/s,
    );
    expect(await run("sh", ["-c", `${exports}; kubectl get deployments`])).toContain("notes");

    expect(await npm("start", "--", "--kubeconfig", kubeconfig, "--image", defaultImage)).toMatch(
      /Use your cluster.*Migration to 3 failed.*keelson patch render.*keelson pipeline test.*field-removed.*Cleaning up/s,
    );
  } finally {
    await npm("run", "cluster", "--", "down", kubeconfig);
  }
});

test("without a node, the tour says which steps it left out and why", async () => {
  expect(await npm("start", "--", "--level=control-plane")).toMatch(
    /has no node.*runs a migration to 1.*notes-migrate.*label is gone.*keelson pipeline test.*Left out, because they need pods.*new column/s,
  );
});

test("Ctrl-C cleans up", async () => {
  const tour = spawn("npm", ["start"], {
    cwd: inRepository("."),
    env: { ...process.env, ...env },
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  let output = "";
  tour.stdout.on("data", (chunk) => (output += chunk));
  await until("the tour to be under way", () => output.includes("Install a web app"), { timeoutMs: 240_000 });

  process.kill(-tour.pid, "SIGINT");
  await once(tour, "close");

  expect(output).toContain("Cleaning up");
});
