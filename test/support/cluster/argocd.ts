/** A real Argo CD, as processes in the cluster's network namespace, and Applications that it syncs from local git. */
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse } from "yaml";
import { ConfigMap, Secret } from "../../../src/kube/objects/kinds.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { run } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import { LoggingProcess } from "../common/processes.ts";
import { admin, cluster, kind, kubectl, type Scenario, scratchFolder, unique } from "./cluster.ts";

export interface Health {
  readonly status?: string;
  readonly message?: string;
}

export interface ApplicationStatus {
  readonly health?: Health;
  readonly sync?: { readonly status: string; readonly revision?: string };
  readonly resources?: readonly { kind: string; name: string; status?: string; health?: Health }[];
  readonly conditions?: readonly { readonly message: string }[];
  readonly operationState?: Sync;
}

export interface Sync {
  readonly phase: string;
  readonly message?: string;
  readonly startedAt: string;
  readonly finishedAt?: string;
  readonly syncResult?: { readonly revision: string };
}

const [group, namespace] = ["argoproj.io", "argocd"];
const Applications = kind<{ spec: object; status?: ApplicationStatus }>(`${group}/v1alpha1`, "Application");
const refreshAnnotation = "argocd.argoproj.io/refresh";
/** The network namespace is the cluster's own, so nothing else has these ports. */
const ports = { valkey: 16379, repoServer: 18081, controllerMetrics: 18082, repoServerMetrics: 18084 };

async function createCrd(name: string): Promise<void> {
  const plural = `${name.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await admin.create(kind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), {
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: name, plural },
      versions: [{ name: "v1alpha1", served: true, storage: true, schema }],
    },
  });
  await kubectl(["wait", "--for=condition=Established", `crd/${plural}.${group}`]);
}

/** Argo CD's settings are the example that users are told to merge into theirs. */
async function configure(): Promise<void> {
  await Promise.all([createCrd("Application"), createCrd("AppProject")]);
  await admin.create(kind("v1", "Namespace"), { metadata: { name: namespace } });
  const labels = { "app.kubernetes.io/part-of": "argocd" };
  const { data } = parse(await readFile(inRepository("examples/gitops/argocd-cm.yaml"), "utf8"));
  await admin.create(ConfigMap, { metadata: { namespace, name: "argocd-cm", labels }, data });
  await admin.create(Secret, {
    metadata: { namespace, name: "argocd-secret", labels },
    stringData: { "server.secretkey": unique("example") },
  });
  await admin.create(kind(`${group}/v1alpha1`, "AppProject"), {
    metadata: { namespace, name: "default" },
    spec: {
      sourceRepos: ["*"],
      destinations: [{ server: "*", namespace: "*" }],
      clusterResourceWhitelist: [{ group: "*", kind: "*" }],
    },
  });
}

async function serve(scenario: Scenario, port: number, command: string[], env: NodeJS.ProcessEnv = {}): Promise<void> {
  // The kernel ends the server if the test's process is killed before it can clean up.
  const server = new LoggingProcess(["setpriv", "--pdeathsig=KILL", ...command], env);
  scenario.onTestFinished(() => server.kill());
  await until(`${env.ARGOCD_BINARY_NAME ?? command[0]} to listen`, async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect").catch((cause: unknown) => {
      throw new Error(`its log ends with: ${server.stderr.slice(-2000)}`, { cause });
    });
    return socket.destroy();
  });
}

/** Starts the cluster's one Argo CD, until the scenario ends. */
export async function startArgoCd(scenario: Scenario): Promise<void> {
  const [argocd, valkey, folder] = await Promise.all([
    program(packages.argocd),
    program(packages.valkey),
    scratchFolder(scenario),
    configure(),
  ]);
  const env: NodeJS.ProcessEnv = {
    KUBECONFIG: cluster.kubeconfig,
    ARGOCD_FAKE_IN_CLUSTER: "true",
    ARGOCD_GPG_ENABLED: "false",
  };
  for (const name of ["HOME", "TMPDIR", "ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH", "ARGOCD_PLUGINSOCKFILEPATH"]) {
    env[name] = join(folder, name.toLowerCase());
    await mkdir(env[name]);
  }
  const component = (name: string, port: number, ...flags: string[]): Promise<void> =>
    serve(scenario, port, [argocd, `--redis=127.0.0.1:${ports.valkey}`, "--loglevel=warn", ...flags], {
      ...env,
      ARGOCD_BINARY_NAME: `argocd-${name}`,
    });
  await serve(scenario, ports.valkey, [valkey, "--bind", "127.0.0.1", "--port", `${ports.valkey}`, "--save", ""]);
  await component(
    "repo-server",
    ports.repoServer,
    "--address=127.0.0.1",
    `--port=${ports.repoServer}`,
    "--metrics-address=127.0.0.1",
    `--metrics-port=${ports.repoServerMetrics}`,
  );
  await component(
    "application-controller",
    ports.controllerMetrics,
    `--namespace=${namespace}`,
    `--repo-server=127.0.0.1:${ports.repoServer}`,
    `--metrics-port=${ports.controllerMetrics}`,
    "--persist-resource-health",
  );
}

/** A git repository, and the Application that syncs it automatically into the namespace of the same name. */
export class Application {
  readonly #ref: { namespace: string; name: string };
  readonly #repository: string;
  readonly #selfHeal: boolean;
  #revision: string | undefined;

  /** `repository` is an empty folder. */
  constructor(destination: string, repository: string, { selfHeal = false } = {}) {
    this.#ref = { namespace, name: destination };
    this.#repository = repository;
    this.#selfHeal = selfHeal;
  }

  /** Makes these objects, or this YAML, all that the repository holds, and tells Argo CD as a git webhook would. */
  async commit(manifests: string | readonly object[]): Promise<void> {
    const isFirst = this.#revision === undefined;
    const text =
      typeof manifests === "string" ? manifests : manifests.map((one) => JSON.stringify(one)).join("\n---\n");
    if (isFirst) await this.#git("init", "--initial-branch=main");
    await writeFile(join(this.#repository, "manifests.yaml"), `---\n${text}\n`);
    await this.#git("add", ".");
    await this.#git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message=Release");
    this.#revision = await this.#git("rev-parse", "HEAD");
    if (!isFirst) return void (await this.refresh());
    await admin.create(Applications, {
      metadata: this.#ref,
      spec: {
        project: "default",
        source: { repoURL: pathToFileURL(this.#repository).href, targetRevision: "main", path: "." },
        destination: { server: "https://kubernetes.default.svc", namespace: this.#ref.name },
        // By default Argo CD tries a failed sync five more times, which takes minutes and hides a wrong Degraded.
        syncPolicy: { automated: { prune: true, selfHeal: this.#selfHeal }, retry: { limit: 0 } },
      },
    });
  }

  async status(): Promise<ApplicationStatus> {
    return (await admin.get(Applications, this.#ref))?.status ?? {};
  }

  /** Has Argo CD compare the last commit with the cluster now, and resolves to what it found. */
  async refresh(): Promise<ApplicationStatus> {
    return this.#until("a refresh", async () => {
      await admin.patch(Applications, this.#ref, "merge", {
        metadata: { annotations: { [refreshAnnotation]: "normal" } },
      });
      // Argo CD looks for the request only when the Application changes, so each poll is a change.
      const isDone = async (): Promise<boolean> => {
        const poll = { metadata: { annotations: { "example.com/polled": `${Date.now()}` } } };
        const { metadata } = await admin.patch(Applications, this.#ref, "merge", poll);
        return metadata.annotations?.[refreshAnnotation] === undefined;
      };
      await until("Argo CD to remove the annotation", isDone, { everyMs: 300 });
      // A comparison that had begun before the commit also removes the annotation.
      const status = await this.status();
      return status.sync?.revision === this.#revision ? status : undefined;
    });
  }

  /** The health of one resource, such as `Deployment/web`, after a refresh. */
  async health(resource: string): Promise<Health | undefined> {
    return healthIn(await this.refresh(), resource);
  }

  /** Waits, without asking for a refresh, until a resource has one of these statuses. */
  becomes(resource: string, ...statuses: string[]): Promise<Health> {
    return this.#until(`${resource} to be ${statuses.join(" or ")}`, async () => {
      const health = healthIn(await this.status(), resource);
      return statuses.includes(health?.status ?? "") ? health : undefined;
    });
  }

  /** Waits until the sync of the last commit has ended, well or badly. */
  syncEnded(): Promise<Sync> {
    return this.#until("the sync to end", async () => {
      const { operationState: sync } = await this.status();
      return sync?.finishedAt !== undefined && sync.syncResult?.revision === this.#revision ? sync : undefined;
    });
  }

  /** Waits until the last commit is Synced and Healthy, and rejects as soon as its sync has failed. */
  async deployed(): Promise<void> {
    const { phase, message } = await this.syncEnded();
    if (phase !== "Succeeded") throw new Error(`the sync of ${this.#ref.name} ended as ${phase}: ${message}`);
    await this.#until("Synced and Healthy", async () => {
      const { sync, health } = await this.refresh();
      return sync?.status === "Synced" && health?.status === "Healthy" ? true : undefined;
    });
  }

  #until<T>(what: string, probe: () => Promise<T | undefined>): Promise<T> {
    const explained = async (): Promise<T> => {
      const found = await probe();
      if (found !== undefined) return found;
      throw new Error(summaryOf(await this.status()));
    };
    return until(`${what} in Application ${this.#ref.name}`, explained, { timeoutMs: 120_000, everyMs: 500 });
  }

  async #git(...args: string[]): Promise<string> {
    // The user's own settings could sign commits or run hooks.
    const env = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
    return (await run("git", args, { cwd: this.#repository, env })).trim();
  }
}

function healthIn({ resources = [] }: ApplicationStatus, resource: string): Health | undefined {
  return resources.find(({ kind, name }) => `${kind}/${name}` === resource)?.health;
}

function summaryOf({ operationState, resources = [], conditions = [] }: ApplicationStatus): string {
  return [
    `the last sync is ${operationState?.phase} (${operationState?.message})`,
    ...resources.map(
      ({ kind, name, status, health }) => `${kind}/${name} is ${status} ${JSON.stringify(health ?? {})}`,
    ),
    ...conditions.map(({ message }) => message),
  ].join("; ");
}
