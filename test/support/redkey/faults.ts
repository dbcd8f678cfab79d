/** Faults to inject into a Redkey's pods and its operator. */
import assert from "node:assert/strict";
import { Pod } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { admin, unique } from "../cluster/cluster.ts";
import type { RedkeyFixture } from "./redkey-fixture.ts";

/** Starts the operator again whenever it dies, with none of the kubelet's back-off. */
const supervisor = `
  const start = () => {
    const child = require("node:child_process").spawn("node", process.argv.slice(1), { stdio: ["ignore", "pipe", "pipe"] });
    let steps = 0;
    for (const output of [child.stdout, child.stderr]) output.on("data", (text) => {
      steps += String(text).split('"taking a step"').length - 1;
      if (process.env.KILLS === "eachStep" && steps > 1) child.kill("SIGKILL");
      const isActing = /"(taking a step|changing a server|starting a transfer)"/.test(text);
      if (process.env.KILLS === "atRandom" && isActing && Math.random() < 1 / 3) child.kill("SIGKILL");
      process.stdout.write(text);
    });
    process.removeAllListeners("SIGUSR2").on("SIGUSR2", () => child.kill("SIGKILL"));
    child.on("exit", () => { console.log("the operator died"); start(); });
  };
  process.on("SIGTERM", () => process.exit());
  start();`;

/**
 * With `eachStep` each operator process is killed as it begins its second step of topology. With `atRandom` it is killed
 * at one in three of all steps, changes to a server and transfers. Both need debug logs.
 */
export async function superviseOperator(redkey: RedkeyFixture, kills?: "eachStep" | "atRandom"): Promise<void> {
  const path = "/spec/template/spec/containers/0";
  const patch = [
    { op: "add", path: `${path}/command`, value: ["node", "-e", supervisor, "/keelson/main.js"] },
    { op: "add", path: `${path}/env/-`, value: { name: "KILLS", value: kills ?? "" } },
    { op: "remove", path: `${path}/livenessProbe` },
  ];
  await redkey.kubectl("patch", "deployment/keelson", "--type=json", "-p", JSON.stringify(patch));
  await redkey.kubectl("rollout", "status", "deployment/keelson");
  await until("one operator", async () => (await operatorPods(redkey)).length === 1);
}

/** How often a supervised operator has died. */
export async function operatorDeaths(redkey: RedkeyFixture): Promise<number> {
  return (await redkey.kubectl("logs", "deployment/keelson", "--tail=-1")).split("the operator died").length - 1;
}

/** By SIGKILL. It must be supervised. */
export async function killOperator(redkey: RedkeyFixture): Promise<void> {
  await redkey.kubectl("exec", "deployment/keelson", "--", "node", "-e", 'process.kill(1, "SIGUSR2")');
}

export async function whileOperatorIsDown(redkey: RedkeyFixture, work: () => Promise<unknown>): Promise<void> {
  await redkey.kubectl("scale", "deployment/keelson", "--replicas=0");
  await until("the operator to stop", async () => (await operatorPods(redkey)).length === 0);
  try {
    await work();
  } finally {
    await redkey.kubectl("scale", "deployment/keelson", "--replicas=1");
  }
}

export async function operatorPods({ namespace }: RedkeyFixture): Promise<Pod[]> {
  return admin.list(Pod, { namespace, labelSelector: { matchLabels: { "app.kubernetes.io/name": "keelson" } } });
}

/** An override that lets a test kill the server. PID 1 of a container ignores SIGKILL from inside it. */
export const killable = { statefulSet: { spec: { template: { spec: { shareProcessNamespace: true } } } } };

/** After `-KILL` its container starts again at the same address. */
export async function signalServer(redkey: RedkeyFixture, ordinal: number, signal: string): Promise<void> {
  const script = `/bin/busybox killall ${signal} valkey-server || /bin/busybox killall ${signal} redis-server`;
  const sending = redkey.kubectl("exec", `${redkey.name}-${ordinal}`, "--", "/bin/busybox", "sh", "-c", script);
  // The shell may go down with the container.
  await (signal === "-KILL" ? sending.catch(() => undefined) : sending);
}

/** Resolves once they are gone. With `isAbrupt` the servers get no time to hand over or to let replicas catch up. */
export async function deletePods(redkey: RedkeyFixture, ordinals: readonly number[], isAbrupt = false): Promise<void> {
  const pods = (await redkey.pods()).filter(({ metadata }) =>
    ordinals.some((one) => metadata.name === `${redkey.name}-${one}`),
  );
  if (isAbrupt) await Promise.all(ordinals.map((ordinal) => signalServer(redkey, ordinal, "-STOP")));
  const names = pods.map(({ metadata }) => metadata.name);
  await redkey.kubectl("delete", "pod", ...names, "--wait=false", ...(isAbrupt ? ["--grace-period=1"] : []));
  const areGone = async (): Promise<boolean> => {
    const left = await redkey.uids();
    return pods.every(({ metadata }) => !left.includes(metadata.uid));
  };
  await until("the pods to go", areGone, { timeoutMs: 240_000 });
}

/** Writes more to one shard than `limitMiB`, and resolves to the function that deletes it all again. */
export async function overfill(redkey: RedkeyFixture, limitMiB: number): Promise<() => Promise<unknown>> {
  const keys = Array.from({ length: Math.ceil(limitMiB * 1.5) }, (_, index) => `{filler}${index}`);
  const replies = await redkey.script(keys.map((key) => `setrange ${key} 1000000 x`));
  assert(replies.includes("OOM command not allowed"), `no write was refused: ${replies.slice(-300)}`);
  return () => redkey.cli(0, "-c", "del", ...keys);
}

/** Drops the routes from one pod to all others for a while. The kubelet still reaches it, so it is not restarted. */
export async function cutOff(redkey: RedkeyFixture, ordinal: number, seconds: number): Promise<void> {
  const script = `
    set -e
    gateway=$(ip route | awk '/^default/ { print $3 }')
    network=$(ip route | awk '/scope link/ { print $1; exit }')
    ip route add $gateway/32 dev eth0
    ip route replace blackhole $network
    sleep ${seconds}
    ip route replace $network dev eth0
    ip route del $gateway/32`.replace(/\b(ip|awk|sleep) /g, "/bin/busybox $1 ");
  const container = {
    name: unique("cut"),
    image: serverImages.valkey,
    command: ["/bin/busybox", "sh", "-c", script],
    securityContext: { runAsUser: 0, runAsNonRoot: false, capabilities: { add: ["NET_ADMIN"] } },
  };
  const ref = { namespace: redkey.namespace, name: `${redkey.name}-${ordinal}` };
  const patch = { spec: { ephemeralContainers: [container] } };
  const { metadata } = await admin.patch(Pod, ref, "strategic", patch, { subresource: "ephemeralcontainers" });
  const { exitCode } = await until("the cut to end", async () => {
    const pod = await admin.get(Pod, ref);
    if (pod?.metadata.uid !== metadata.uid || pod.metadata.deletionTimestamp) return { exitCode: 0 };
    return pod.status?.ephemeralContainerStatuses?.find(({ name }) => name === container.name)?.state?.terminated;
  });
  if (exitCode !== 0)
    throw new Error(`could not cut ${ref.name} off: ${await redkey.kubectl("logs", ref.name, "-c", container.name)}`);
}
