import { execFile } from "node:child_process";
import { maxFileBytes } from "../../formats/file-limits.ts";
import { tailBytes } from "../../formats/text.ts";

export class MissingProgramError extends Error {}

export interface ProgramOptions {
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly input?: string | Buffer;
}

/** Runs a program with no shell and resolves to its output. If it fails, the error's message is its stderr. */
export function runProgram(program: string, args: readonly string[], options: ProgramOptions = {}): Promise<Buffer> {
  const { cwd, env, input } = options;
  const settings = { cwd, env: { ...process.env, ...env }, encoding: "buffer", maxBuffer: maxFileBytes } as const;
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, settings, (cause, stdout, stderr) => {
      if (!cause) return resolve(stdout);
      if (cause.code === "ENOENT") return reject(new MissingProgramError(`${program} is not on the PATH`, { cause }));
      // A remote base or a dependency may have a token in its URL.
      const message = stderr.toString().replace(/(?<=:\/\/)[^\s/]*@/g, "");
      reject(new Error(tailBytes(message.trim(), 2000) || cause.message, { cause }));
    });
    child.stdin?.on("error", () => undefined).end(input);
  });
}
