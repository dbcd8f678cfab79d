import { type ChildProcess, spawn } from "node:child_process";
import { randomInt, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Valkey } from "iovalkey";
import type { PodRef } from "../../../src/modules/redkey/topology/model/types.ts";
import { until } from "../../../tools/common/wait.ts";
import { type Package, packages } from "../../../tools/pinned-programs/catalog.ts";
import { install } from "../../../tools/pinned-programs/install.ts";

export type EngineName = "valkey" | "redis8" | "redis7";
export type Settings = Readonly<Record<string, string | readonly string[]>>;

const installed = new Map<EngineName, Promise<string>>();

/** The folder of an engine's programs. Any number of processes may ask at once. */
export function programsOf(engine: EngineName): Promise<string> {
  const folder = installed.get(engine) ?? installAlone(packages[engine]);
  installed.set(engine, folder);
  return folder;
}

/** The lock is an abstract socket, which the kernel releases however its holder ends. */
export async function installAlone(wanted: Package): Promise<string> {
  const take = async (): Promise<ReturnType<typeof createServer>> => {
    const server = createServer().listen(`\0keelson-install-${wanted.name}-${wanted.version}`);
    await once(server, "listening");
    return server;
  };
  const lock = await until(`another process to fetch ${wanted.name}`, take, { timeoutMs: 600_000, everyMs: 50 });
  try {
    return await install(wanted);
  } finally {
    lock.close();
  }
}

function loopbackAddress(): string {
  return `127.${randomInt(16, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
}

/** A real server on a loopback address of its own, standing in for a pod. */
export class RedisServer {
  pod: PodRef;
  readonly port: number;
  /** What the current process has logged. */
  output = "";
  readonly #engine: EngineName;
  readonly #settings: Settings;
  #folder: string | undefined;
  #running: { child: ChildProcess; exited: Promise<unknown> } | undefined;
  #client: Valkey | undefined;

  constructor(engine: EngineName, ordinal: number, port: number, settings: Settings = {}) {
    this.pod = { ordinal, name: `${engine}-${ordinal}`, uid: randomUUID(), ip: loopbackAddress() };
    this.port = port;
    this.#engine = engine;
    this.#settings = settings;
  }

  /** After `kill`, it comes back with what it had on disk. `overrides` hold for this process only. */
  async start(overrides: Settings = {}): Promise<void> {
    this.#folder ??= await mkdtemp(join(tmpdir(), "keelson-redis-"));
    const { ip } = this.pod;
    const settings = {
      bind: ip,
      "bind-source-addr": ip,
      port: `${this.port}`,
      dir: this.#folder,
      save: "",
      "protected-mode": "no",
      "enable-debug-command": "yes",
      "repl-diskless-sync-delay": "0",
      "cluster-enabled": "yes",
      "cluster-announce-ip": ip,
      ...this.#settings,
      ...overrides,
    };
    const program = join(await programsOf(this.#engine), packages[this.#engine].programs[0]);
    const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, ...[value].flat()]);
    const child = spawn(program, args, { stdio: ["ignore", "pipe", "ignore"] });
    this.#running = { child, exited: once(child, "close") };
    this.output = "";
    child.stdout.on("data", (text) => {
      this.output += text;
    });
    const isUp = (): boolean => this.output.includes("Ready to accept connections");
    await until(`${this.pod.name} to start`, () => isUp() || child.exitCode !== null, { everyMs: 10 });
    if (!isUp()) throw new Error(`${this.pod.name} did not start: ${this.output}`);
    const password = this.#settings.requirepass?.toString();
    this.#client = new Valkey({ host: ip, port: this.port, password, retryStrategy: () => null });
    this.#client.on("error", () => undefined);
    await this.#client.ping();
  }

  /** The test's own connection, which stays signed in whatever becomes of the passwords. */
  get client(): Valkey {
    if (this.#client === undefined) throw new Error(`${this.pod.name} is not running`);
    return this.#client;
  }

  signal(name: "SIGSTOP" | "SIGCONT"): void {
    this.#running?.child.kill(name);
  }

  async kill(): Promise<void> {
    this.#client?.disconnect();
    this.#running?.child.kill("SIGKILL");
    await this.#running?.exited;
    this.#client = undefined;
    this.#running = undefined;
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  /** Between `kill` and `start`: deletes its files, except those named. */
  async wipe(kept: readonly string[] = []): Promise<void> {
    const folder = this.#folder;
    if (folder === undefined) return;
    for (const name of await readdir(folder))
      if (!kept.includes(name)) await rm(join(folder, name), { recursive: true });
  }

  /** Between `kill` and `start`: makes it a new pod on the same volume, with another address. */
  reschedule(): void {
    this.pod = { ...this.pod, uid: randomUUID(), ip: loopbackAddress() };
  }

  async remove(): Promise<void> {
    await this.kill();
    if (this.#folder !== undefined) await rm(this.#folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
