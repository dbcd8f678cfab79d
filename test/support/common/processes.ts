import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { inRepository } from "../../../tools/common/paths.ts";
import { until } from "../../../tools/common/wait.ts";

export type LogLine = Readonly<Record<string, unknown>>;

/** A program that logs JSON lines to stderr, as the operator does. */
export class LoggingProcess {
  readonly child: ChildProcess;
  /** Resolves to the exit code, or to the signal's name. */
  readonly exited: Promise<number | string>;
  stderr = "";

  constructor(command: readonly string[], env: NodeJS.ProcessEnv = {}) {
    const [program = "", ...args] = command;
    this.child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "ignore", "pipe"] });
    this.child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.stderr += text;
    });
    this.exited = once(this.child, "close").then(([code, signal]) => code ?? signal);
  }

  lines(message: string): LogLine[] {
    const all = this.stderr
      .split("\n")
      .slice(0, -1)
      .filter((line) => line.startsWith("{"));
    return all.map((line): LogLine => JSON.parse(line)).filter(({ msg }) => msg === message);
  }

  logged(message: string, fields: LogLine = {}, timeoutMs?: number): Promise<LogLine> {
    const find = (): LogLine | undefined => {
      const line = this.lines(message).find((one) =>
        Object.entries(fields).every(([key, value]) => one[key] === value),
      );
      if (line === undefined && this.stderr !== "") throw new Error(this.stderr.slice(-2000));
      return line;
    };
    return until(`the log line "${message}"`, find, { everyMs: 20, timeoutMs });
  }

  async get(server: string, path: string): Promise<Response> {
    return fetch(`http://127.0.0.1:${(await this.logged("listening", { server })).port}${path}`);
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<number | string> {
    this.child.kill(signal);
    return this.exited;
  }
}

/**
 * Wraps a command so that it dies with an interrupted test run. vitest then runs no clean-up and leaves its worker
 * running, so the worker kills itself, and the kernel kills the program with it, even a frozen one.
 */
export function killedWithTestRun(command: readonly string[]): string[] {
  if (!process.listeners("disconnect").includes(endWorker)) process.once("disconnect", endWorker);
  return ["setpriv", "--pdeathsig=KILL", ...command];
}

/** vitest makes `process.exit` throw. */
function endWorker(): void {
  process.kill(process.pid, "SIGKILL");
}

export const keelson = [process.execPath, inRepository("dist/main.js")];
export const onLoopback = ["--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0"];

export function startOperator(kubeconfig: string, namespace: string, ...flags: string[]): LoggingProcess {
  const where = [`--kubeconfig=${kubeconfig}`, `--watch-namespace=${namespace}`, `--namespace=${namespace}`];
  const modules = flags.some((flag) => flag.startsWith("--modules")) ? [] : ["--modules=migrations"];
  return new LoggingProcess([...keelson, "run", ...where, ...onLoopback, ...modules, ...flags]);
}
