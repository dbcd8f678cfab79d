/**
 * The process that runs one local cluster and removes it at the end. It stops when its parent exits for any reason,
 * unless the parent sent "keep", or when anything connects to the stop socket.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { messageOf } from "../../src/formats/text.ts";
import { aborted } from "../../src/kube/async/timing.ts";
import { until } from "../common/wait.ts";
import { cgroupsFor, enterCgroups, removeCgroups, vacateCgroups } from "./cgroups.ts";
import type { Blueprint } from "./cluster.ts";
import { runComponents } from "./components.ts";
import { relayTo } from "./relay.ts";

async function runIsolated({ folder, port }: Blueprint, stop: AbortSignal): Promise<void> {
  // The API server is reached through a Unix socket, so the cluster needs no route to the machine's network.
  await once(relayTo({ path: join(folder, "api.sock") }).listen(port, "127.0.0.1"), "listening");
  const cgroups = await cgroupsFor(basename(folder));
  const namespaces = ["--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--mount-proc"];
  // A shell is process 1 because it reaps orphans, which Node.js does not.
  const init = [
    "sh",
    "-c",
    '"$@"; exit $?',
    "init",
    process.execPath,
    ...process.execArgv,
    join(import.meta.dirname, "node-init.ts"),
  ];
  const unshare = ["unshare", ...namespaces, "--fork", "--kill-child", ...init];
  const child = spawn("sh", ["-c", 'read -r go && exec "$@"', "launch", ...unshare], {
    stdio: ["pipe", "inherit", "inherit"],
  });
  const exited = once(child, "exit");
  try {
    await enterCgroups(cgroups, child.pid ?? Number.NaN);
    child.stdin.end("go\n");
    await until("the namespaces", () => existsSync("isolated") || child.exitCode !== null, { signal: stop });
    await vacateCgroups(cgroups);
    await Promise.race([exited, aborted(stop)]);
    if (!stop.aborted) throw new Error((await readFile("logs/supervisor.log", "utf8")).trim() || "it ended at once");
  } finally {
    child.kill("SIGKILL");
    await exited;
    await removeCgroups(cgroups);
  }
}

const blueprint: Blueprint = JSON.parse(await readFile("blueprint.json", "utf8"));
const stopping = new AbortController();
const stop = (): void => stopping.abort();
process.on("SIGTERM", stop).on("SIGINT", stop).on("disconnect", stop);
process.on("message", () => {
  process.off("disconnect", stop);
  process.disconnect();
});
if (!process.connected) stop();
createServer(stop).listen(join(blueprint.folder, "stop.sock"));
try {
  await (blueprint.nodes.length > 0 ? runIsolated : runComponents)(blueprint, stopping.signal);
} catch (error) {
  if (process.connected) await new Promise((resolve) => process.send?.(messageOf(error), resolve));
} finally {
  await rm(blueprint.folder, { recursive: true, force: true, maxRetries: 10 });
  process.exit();
}
