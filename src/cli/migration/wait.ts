import { type WorkloadRef, waitForMigration } from "../../modules/migrations/commands.ts";
import { connected } from "../common/connected.ts";
import { printProgress, printText } from "../common/print.ts";
import type { Flags } from "./flags.ts";

export function wait(workload: WorkloadRef, flags: Flags & { timeout: number }): Promise<void> {
  return connected(flags, async (client, namespace) => {
    const options = { timeoutMs: flags.timeout, onProgress: printProgress };
    const { status, readFailureLog } = await waitForMigration(client, { ...workload, namespace }, options);
    printText(`${status.phase}: ${status.message}`);
    const log = await readFailureLog();
    if (log !== undefined) printText(`\n${log}`);
    if (status.phase !== "Succeeded") process.exitCode = 1;
  });
}
