import { spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";

export interface RunOptions {
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  readonly input?: string;
  readonly signal?: AbortSignal;
  /** Show the program's output, on stderr, as it comes. */
  readonly show?: boolean;
}

export interface Result {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs a program, with no shell, whatever its exit code turns out to be. */
export async function attempt(program: string, args: readonly string[], options: RunOptions = {}): Promise<Result> {
  const { cwd, input, signal, show } = options;
  const output = show ? 2 : "pipe";
  const child = spawn(program, args, {
    cwd,
    signal,
    env: { ...process.env, ...options.env },
    stdio: ["pipe", output, output],
  });
  child.stdin?.on("error", () => undefined).end(input);
  const [[code], stdout, stderr] = await Promise.all([
    once(child, "close"),
    child.stdout ? text(child.stdout) : "",
    child.stderr ? text(child.stderr) : "",
  ]);
  return { code, stdout, stderr };
}

/** Resolves to the program's stdout, and rejects with its stderr if it fails. */
export async function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await attempt(program, args, options);
  if (code !== 0)
    throw new Error(`${program} ${args.join(" ")} failed: ${(stderr || stdout).trim() || `exit code ${code}`}`);
  return stdout;
}

export function which(name: string, searchPath = process.env.PATH ?? ""): string | undefined {
  return searchPath
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function progress(message: string): void {
  process.stderr.write(`${message}\n`);
}
