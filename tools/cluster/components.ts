import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { aborted, pause } from "../../src/kube/async/timing.ts";
import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { until } from "../common/wait.ts";
import type { Blueprint, Component } from "./cluster.ts";

/** Runs a cluster's programs until `stop`. One that dies is started again, so a test restarts it by killing it. */
export async function runComponents({ folder, components }: Blueprint, stop: AbortSignal): Promise<void> {
  const client = Client.connect(await locateCluster({ kubeconfig: join(folder, "inner.kubeconfig") }));
  const running: Promise<void>[] = [];
  for (const component of components) {
    running.push(keepRunning(folder, component, stop));
    if (component.name !== "kube-apiserver") continue;
    const isReady = (): Promise<boolean> =>
      client.stream({ method: "GET", path: "/readyz", action: "check the API server" }, async (body) => {
        for await (const _ of body) break;
        return true;
      });
    await until("the API server", isReady, { signal: stop }).catch(() => undefined);
  }
  client.close();
  await Promise.all(running);
}

async function keepRunning(folder: string, { name, program, args }: Component, stop: AbortSignal): Promise<void> {
  const logFile = join(folder, "logs", `${name}.log`);
  let child: ChildProcess | undefined;
  void aborted(stop).then(() => child?.kill("SIGKILL"));
  while (!stop.aborted) {
    const log = openSync(logFile, "a");
    child = spawn(program, args, { cwd: folder, stdio: ["ignore", log, log] });
    closeSync(log);
    writeFileSync(join(folder, `${name}.pid`), String(child.pid));
    const [code, signal] = await once(child, "exit").catch((error: unknown) => [String(error)]);
    appendFileSync(logFile, `${name} ended: ${signal ?? code}\n`);
    await pause(1000, stop);
  }
}
