import type { ClusterChoice } from "../../kube/config/locate.ts";
import { connected } from "../common/connected.ts";
import { type Colour, type Format, paint, printData } from "../common/print.ts";
import { collectFindings } from "./collect.ts";

interface Flags extends ClusterChoice {
  readonly namespace?: string;
  readonly output?: Format;
}

const colours: Readonly<Record<string, Colour>> = { ok: "green", warn: "yellow", fail: "red" };

export async function doctor(flags: Flags): Promise<void> {
  const checks = await connected(flags, (client, namespace) => collectFindings(client, flags.namespace, namespace));
  if (checks.some(({ result }) => result === "fail")) process.exitCode = 1;
  if (flags.output) return printData(checks, flags.output);
  for (const { result, check, message, fix } of checks) {
    const line = `${paint(result.padEnd(4), colours[result])}  ${check.padEnd(8)}  ${paint(message.replaceAll("\n", " "))}`;
    process.stdout.write(`${line}\n${fix === undefined ? "" : `${" ".repeat(16)}Do: ${paint(fix)}\n`}`);
  }
}
