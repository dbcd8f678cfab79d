/** Runs inside a Node level cluster's own namespaces: shuts it off from the machine, then starts it. */
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { run } from "../common/shell.ts";
import { remountCgroups } from "./cgroups.ts";
import { type Blueprint, type LocalNode, nodeAddress, nodeApiPort } from "./cluster.ts";
import { runComponents } from "./components.ts";
import { relayTo } from "./relay.ts";

/** The kubelet would set these for the whole machine, so private files with its values are mounted over them. */
const kernelSettings = {
  "vm/overcommit_memory": 1,
  "vm/panic_on_oom": 0,
  "kernel/panic": 10,
  "kernel/panic_on_oops": 1,
  "kernel/keys/root_maxkeys": 1_000_000,
  "kernel/keys/root_maxbytes": 25_000_000,
};

type Mount = (...args: string[]) => Promise<unknown>;

const mountHere: Mount = (...args) => run("mount", args);

/** Gives a node an empty `/run`, and keeps its `/var/lib` and `/var/log` under `folder`. */
async function mountNodeFolders(mount: Mount, folder: string): Promise<void> {
  await mount("-t", "tmpfs", "tmpfs", "/run");
  for (const path of ["/var/lib", "/var/log"]) {
    await mkdir(join(folder, path), { recursive: true });
    await mount("--bind", join(folder, path), path);
  }
}

async function isolateFiles({ folder, nodes }: Blueprint): Promise<void> {
  await remountCgroups();
  await mountNodeFolders(mountHere, folder);
  for (const [setting, value] of Object.entries(kernelSettings)) {
    const fakeFile = join("/run", basename(setting));
    await writeFile(fakeFile, `${value}\n`);
    await run("mount", ["--bind", fakeFile, join("/proc/sys", setting)]);
  }
  // A file keeps each namespace alive while its programs restart. Only a mount that is still private can hold one.
  for (const { name, mountNamespace } of nodes) {
    if (mountNamespace === undefined) continue;
    await writeFile(mountNamespace, "");
    await run("unshare", [`--mount=${mountNamespace}`, "true"]);
    const mountThere: Mount = (...args) => run("nsenter", [`--mount=${mountNamespace}`, "mount", ...args]);
    await mountNodeFolders(mountThere, join(folder, name));
    await mountThere("--make-rshared", "/");
  }
  await mountHere("--make-rshared", "/");
}

/** The default route leads to a link whose other end is here too, so nothing can leave. */
async function isolateNetwork(nodes: readonly LocalNode[]): Promise<void> {
  await writeFile("/proc/sys/kernel/hostname", "node");
  await writeFile("/proc/sys/net/ipv4/ip_forward", "1");
  const commands = [
    "link add name outward type veth peer name nowhere",
    ...nodes.map(({ address }) => `address add ${address}/24 dev outward`),
    ...["lo", "outward", "nowhere"].map((link) => `link set dev ${link} up`),
    "route add default dev outward",
  ];
  await run("ip", ["-batch", "-"], { input: commands.join("\n") });
}

// Run by hand, the code above would remount the real machine.
if (process.ppid !== 1 || process.pid > 100) throw new Error("this runs only inside a cluster's own PID namespace");
const blueprint: Blueprint = JSON.parse(await readFile("blueprint.json", "utf8"));
await writeFile("isolated", "");
await isolateFiles(blueprint);
await isolateNetwork(blueprint.nodes);
relayTo({ host: nodeAddress, port: nodeApiPort }).listen(join(blueprint.folder, "api.sock"));
await runComponents(blueprint, new AbortController().signal);
