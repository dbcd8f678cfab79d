/** Gives a local cluster its own cgroups, under v1 or v2, so that its kubelet cannot affect the machine. */
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { run } from "../common/shell.ts";
import { until } from "../common/wait.ts";

const mountPoint = "/sys/fs/cgroup";
const neededControllers = ["cpu", "memory", "pids"];

function isUnified(): boolean {
  return existsSync(join(mountPoint, "cgroup.controllers"));
}

/** The caller's cgroup v1 hierarchies that are mounted, such as `cpu,cpuacct` or `name=systemd`. */
async function hierarchies(): Promise<{ controllers: string; folder: string; path: string }[]> {
  const lines = (await readFile("/proc/self/cgroup", "utf8")).trim().split("\n");
  return lines.flatMap((line) => {
    const [, controllers = "", path = "/"] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    const folder = join(mountPoint, controllers.replace("name=", ""));
    return (controllers === "") === isUnified() && existsSync(folder) ? [{ controllers, folder, path }] : [];
  });
}

/** Where a cluster's cgroups go: beneath the caller's, so that it stays within the caller's limits. */
export async function cgroupsFor(name: string): Promise<string[]> {
  const parents = (await hierarchies()).map(({ folder, path }) => join(folder, path));
  if (!isUnified()) return parents.map((parent) => join(parent, name));
  // In v2 a cgroup that holds processes cannot pass controllers on, so take the nearest one above that does.
  for (let parent = parents[0] ?? mountPoint; parent.startsWith(mountPoint); parent = dirname(parent)) {
    const passedOn = (await readFile(join(parent, "cgroup.subtree_control"), "utf8")).split(/\s+/);
    if (neededControllers.every((controller) => passedOn.includes(controller))) return [join(parent, name)];
  }
  throw new Error(`no cgroup above this process passes on the controllers ${neededControllers.join(", ")}`);
}

export async function enterCgroups(cgroups: readonly string[], pid: number): Promise<void> {
  for (const cgroup of cgroups) {
    await mkdir(cgroup);
    // A new v1 cpuset has no CPUs and admits no process.
    for (const file of isUnified() ? [] : ["cpuset.cpus", "cpuset.mems"]) {
      if (existsSync(join(cgroup, file)))
        await writeFile(join(cgroup, file), await readFile(join(dirname(cgroup), file)));
    }
    await writeFile(join(cgroup, "cgroup.procs"), String(pid));
  }
}

export async function removeCgroups(cgroups: readonly string[]): Promise<void> {
  const remove = async (cgroup: string): Promise<true> => {
    if (!existsSync(cgroup)) return true;
    for (const entry of await readdir(cgroup, { withFileTypes: true })) {
      if (entry.isDirectory()) await remove(join(cgroup, entry.name));
    }
    await rmdir(cgroup);
    return true;
  };
  for (const cgroup of cgroups) await until(`${cgroup} to empty`, () => remove(cgroup), { timeoutMs: 30_000 });
}

/** Within new mount and cgroup namespaces: mounts a fresh `/sys`, in which our cgroups are the roots. */
export async function remountCgroups(): Promise<void> {
  const [unified, all] = [isUnified(), await hierarchies()];
  await run("mount", ["-t", "sysfs", "sysfs", "/sys"]);
  await run("mount", ["-t", unified ? "cgroup2" : "tmpfs", "cgroup", mountPoint]);
  if (unified) return passControllersOn();
  for (const { controllers, folder } of all) {
    await mkdir(folder);
    await run("mount", ["-t", "cgroup", "-o", controllers.replace("name=", "none,name="), "cgroup", folder]);
  }
}

/** `unshare` waits outside our PID namespace, where it has no id here; the supervisor has moved it aside already. */
async function passControllersOn(): Promise<void> {
  const leaf = join(mountPoint, "init");
  await until(
    "the supervisor to empty the cgroup",
    async () => (await readFile(join(mountPoint, "cgroup.procs"), "utf8")) === "" && existsSync(leaf),
  );
  const available = (await readFile(join(mountPoint, "cgroup.controllers"), "utf8")).trim().split(" ");
  await writeFile(join(mountPoint, "cgroup.subtree_control"), available.map((name) => `+${name}`).join(" "));
}

/** In v2, moves the processes of a namespace's root cgroup into a leaf, so that the root can pass controllers on. */
export async function vacateCgroups(cgroups: readonly string[]): Promise<void> {
  for (const cgroup of isUnified() ? cgroups : []) {
    const leaf = join(cgroup, "init");
    await mkdir(leaf);
    await until(`${cgroup} to be vacated`, async () => {
      const pids = (await readFile(join(cgroup, "cgroup.procs"), "utf8")).split("\n").filter(Boolean);
      for (const pid of pids) await writeFile(join(leaf, "cgroup.procs"), pid);
      return pids.length === 0;
    });
  }
}
