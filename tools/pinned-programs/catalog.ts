/** The programs that tests and the tour run, each pinned, and where each can be had. */
import { chosenVersions, defaultVersions } from "./versions.ts";

export interface Release {
  readonly url: string;
  /** Published beside the download: one digest, or a list of digests and file names. */
  readonly checksums: string;
  /** For a `.tar.gz`: where it is unpacked within the prefix, and how many leading folders it loses. */
  readonly archive?: { readonly into: string; readonly strip: number };
}

export interface Package {
  readonly name: string;
  readonly version: string;
  readonly programs: readonly string[];
  /**
   * An installed copy is used if it prints `output` when run with `args`. Without this, the package is always fetched.
   */
  readonly versionCheck?: { readonly args: readonly string[]; readonly output: RegExp };
  readonly conda: string;
  /** Other conda packages to put beside it, as `name=version`. */
  readonly condaExtras?: readonly string[];
  readonly releases?: readonly Release[];
}

const os = process.platform;
const arch = process.arch === "x64" ? "amd64" : process.arch;

function kubernetes(
  name: string,
  programs: readonly string[],
  args: readonly string[],
  version = chosenVersions.kubernetes,
): Package {
  const releases = programs.map((program) => {
    const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${program}`;
    return { url, checksums: `${url}.sha256` };
  });
  const output = new RegExp(`v1\\.${version.split(".")[1]}\\.\\d+`);
  return { name, version, programs, versionCheck: { args, output }, conda: name, releases };
}

function nodeRelease(version: string): Package {
  const folder = `https://nodejs.org/dist/v${version}`;
  const url = `${folder}/node-v${version}-${os}-${process.arch}.tar.gz`;
  const releases = [{ url, checksums: `${folder}/SHASUMS256.txt`, archive: { into: ".", strip: 1 } }];
  return { name: "node", version, programs: ["node"], conda: "nodejs", releases };
}

function helmRelease(version: string): Package {
  const url = `https://get.helm.sh/helm-v${version}-${os}-${arch}.tar.gz`;
  return {
    name: "helm",
    version,
    programs: ["helm"],
    versionCheck: {
      args: ["version", "--short"],
      output: new RegExp(`^v${version.replace(/\.\d+$/, "").replace(".", "\\.")}\\.`),
    },
    conda: "kubernetes-helm",
    releases: [{ url, checksums: `${url}.sha256sum`, archive: { into: "bin", strip: 1 } }],
  };
}

const etcdFolder = "https://github.com/etcd-io/etcd/releases/download/v3.4.16";
const corednsUrl = `https://github.com/coredns/coredns/releases/download/v1.8.4/coredns_1.8.4_${os}_${arch}.tgz`;

export const packages = {
  controlPlane: kubernetes(
    "kubernetes-server",
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
    ["--version"],
  ),
  kubelet: kubernetes("kubernetes-node", ["kubelet", "kube-proxy"], ["--version"]),
  kubectl: kubernetes("kubernetes-client", ["kubectl"], ["version", "--client"], defaultVersions.kubernetes),
  helm: helmRelease("4.2.0"),
  helm3: helmRelease("3.19.0"),
  etcd: {
    name: "etcd",
    version: "3.4.16",
    programs: ["etcd"],
    versionCheck: { args: ["--version"], output: /etcd Version: 3\.(4\.(1[6-9]|[2-9]\d)|[56]\.)/ },
    conda: "etcd",
    releases: [
      {
        url: `${etcdFolder}/etcd-v3.4.16-${os}-${arch}.tar.gz`,
        checksums: `${etcdFolder}/SHA256SUMS`,
        archive: { into: "bin", strip: 1 },
      },
    ],
  },
  coredns: {
    name: "coredns",
    version: "1.8.4",
    programs: ["coredns"],
    versionCheck: { args: ["-version"], output: /CoreDNS-1\.([89]|\d\d)\./ },
    conda: "coredns",
    releases: [{ url: corednsUrl, checksums: `${corednsUrl}.sha256`, archive: { into: "bin", strip: 0 } }],
  },
  /** Goes into images, so it is never taken from the PATH. */
  node24: nodeRelease("24.16.0"),
  node20: { ...nodeRelease("20.20.2"), versionCheck: { args: ["--version"], output: /^v20\.20\./ } },
  /** Its makers publish no binaries for Linux; without conda, Debian's are used. */
  postgres: {
    name: "postgresql",
    version: "17.10",
    programs: ["postgres", "initdb", "psql", "pg_dump", "pg_restore"],
    conda: "postgresql",
  },
  mysql: { name: "mysql", version: "8.4.2", programs: ["mysqld"], conda: "mysql-server" },
  valkey: { name: "valkey", version: "9.1.0", programs: ["valkey-server", "valkey-cli"], conda: "valkey-server" },
  redis8: { name: "redis", version: "8.8.0", programs: ["redis-server", "redis-cli"], conda: "redis-server" },
  /** From before atomic slot migration. */
  redis7: { name: "redis", version: "7.4.7", programs: ["redis-server", "redis-cli"], conda: "redis-server" },
  minio: { name: "minio", version: "2025.01.20.14.49.07", programs: ["minio"], conda: "minio-server" },
  redisPy: {
    name: "redis-py",
    version: "7.4.0",
    programs: ["python3.13"],
    conda: "redis-py",
    condaExtras: ["python=3.13"],
  },
  crane: {
    name: "crane",
    version: "0.21.6",
    programs: ["crane"],
    versionCheck: { args: ["version"], output: /^v?0\.2\d\./ },
    conda: "crane",
  },
  actionlint: {
    name: "actionlint",
    version: "1.7.12",
    programs: ["actionlint"],
    conda: "actionlint",
    condaExtras: ["shellcheck=0.11.0"],
  },
  syft: { name: "syft", version: "1.44.0", programs: ["syft"], conda: "syft" },
  zsh: { name: "zsh", version: "5.9", programs: ["zsh"], conda: "zsh" },
  fish: { name: "fish", version: "4.6.0", programs: ["fish"], conda: "fish" },
  /** This one program is also Argo CD's repository server and application controller. */
  argocd: { name: "argocd", version: "3.4.3", programs: ["argocd"], conda: "argocd-cli" },
  /** The version that Argo CD's interpreter follows. */
  lua: { name: "lua", version: "5.1.5", programs: ["lua"], conda: "lua" },
  alembic: {
    name: "alembic",
    version: "1.18.4",
    programs: ["alembic"],
    conda: "alembic",
    condaExtras: ["python=3.13", "psycopg2=2.9"],
  },
} as const satisfies Record<string, Package>;
