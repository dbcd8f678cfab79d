/** Starts Chromium and `keelson ui`. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type Browser, chromium } from "playwright-core";
import { until } from "../../../tools/common/wait.ts";
import { findChromium } from "../../../tools/pinned-programs/chromium.ts";
import type { Scenario } from "../cluster/cluster.ts";
import { killedWithTestRun } from "../common/processes.ts";

export async function launchBrowser(scenario: Scenario): Promise<Browser> {
  const { executablePath, env } = await findChromium();
  // No name resolves, so nothing can leave this machine.
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath, args, env: { ...process.env, ...env } });
  scenario.onTestFinished(() => browser.close());
  return browser;
}

export interface RunningUi {
  /** As printed, with the token. */
  readonly url: URL;
  readonly child: ChildProcess;
  /** Resolves to the exit code. */
  readonly exited: Promise<unknown>;
}

export interface UiOptions {
  readonly env?: NodeJS.ProcessEnv;
  /** Its standard input. */
  readonly input?: string;
}

export async function startUi(
  scenario: Scenario,
  command: readonly string[],
  { env, input }: UiOptions,
): Promise<RunningUi> {
  const [program = "", ...args] = killedWithTestRun(command);
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  child.stdin.end(input);
  const exited = once(child, "close").then(([code]) => code);
  scenario.onTestFinished(() => child.kill("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      output += text;
    });
  }
  const url = await until("keelson ui to print its address", () => {
    const [, printed] = /^(http:\S+)\n/m.exec(output) ?? [];
    if (printed === undefined) throw new Error(output);
    return new URL(printed);
  });
  return { url, child, exited };
}
