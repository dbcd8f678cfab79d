import { migrateStorage } from "../../modules/crds/commands.ts";
import { connected } from "../common/connected.ts";
import { type WriteFlags, writeOptionsOf } from "./options.ts";
import { printOutcome } from "./report.ts";

export async function migrate(name: string, flags: WriteFlags & { qps: number; to?: string }): Promise<void> {
  const options = { ...writeOptionsOf(flags), qps: flags.qps, to: flags.to };
  printOutcome(await connected(flags, (client) => migrateStorage(client, name, options)), flags);
}
