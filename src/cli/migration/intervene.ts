import { type Intervention, intervene, type WorkloadRef } from "../../modules/migrations/commands.ts";
import { connected } from "../common/connected.ts";
import { printText } from "../common/print.ts";
import type { Flags } from "./flags.ts";

/** `retry`, `cancel`, `approve` and `release`. */
export async function runIntervention(name: Intervention, workload: WorkloadRef, flags: Flags): Promise<void> {
  const { isDone, message } = await connected(flags, (client, namespace) =>
    intervene(client, { ...workload, namespace }, name),
  );
  printText(message);
  if (!isDone) process.exitCode = 1;
}
