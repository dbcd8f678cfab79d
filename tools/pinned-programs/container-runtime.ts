import { existsSync } from "node:fs";
import { symlink } from "node:fs/promises";
import { machine } from "node:os";
import { join } from "node:path";
import { which } from "../common/shell.ts";
import { debianEnvironment, unpackDebian } from "./debian.ts";

export interface ContainerRuntime {
  readonly env: NodeJS.ProcessEnv;
  readonly cniFolder: string;
  /** Statically linked. */
  readonly busybox: string;
}

const debianPackages = [
  "containerd",
  "runc",
  "containernetworking-plugins",
  "iptables",
  "iproute2",
  "conntrack",
  "busybox-static",
];

/** containerd, runc, CNI plugins and the network tools: Debian's where apt-get is found, else the machine's own. */
export async function containerRuntime(signal?: AbortSignal): Promise<ContainerRuntime> {
  if (which("apt-get") === undefined) return installedRuntime();
  const root = await unpackDebian(debianPackages, signal);
  // Debian makes these links when a package is installed, not when it is unpacked.
  for (const name of ["iptables", "ip6tables"].flatMap((tool) => [tool, `${tool}-save`, `${tool}-restore`])) {
    const link = join(root, "usr/sbin", name);
    if (!existsSync(link)) await symlink("xtables-nft-multi", link);
  }
  const env = { ...debianEnvironment(root), XTABLES_LIBDIR: join(root, `usr/lib/${machine()}-linux-gnu/xtables`) };
  return { env, cniFolder: join(root, "usr/lib/cni"), busybox: which("busybox", env.PATH) ?? "busybox" };
}

function installedRuntime(): ContainerRuntime {
  const cniFolder = ["/opt/cni/bin", "/usr/libexec/cni", "/usr/lib/cni"].find((folder) => which("bridge", folder));
  const missing = ["containerd", "ctr", "runc", "iptables", "ip", "busybox"].filter((name) => !which(name));
  const busybox = which("busybox");
  if (cniFolder === undefined) missing.push("the CNI plugins");
  if (cniFolder === undefined || busybox === undefined || missing.length > 0) {
    throw new Error(`install ${missing.join(", ")}; there is no apt-get to fetch them with`);
  }
  return { env: {}, cniFolder, busybox };
}
