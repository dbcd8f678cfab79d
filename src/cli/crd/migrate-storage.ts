import { connected } from "../common/connected.ts";
import { conclude, type WriteFlags, writeOptionsOf } from "./report.ts";

export async function migrateStorage(name: string, flags: WriteFlags & { qps: number; to?: string }): Promise<void> {
  const [options, migrating] = [
    { ...writeOptionsOf(flags), qps: flags.qps, to: flags.to },
    await import("../../modules/crds/commands/migrate-storage.ts"),
  ];
  conclude(await connected(flags, (client) => migrating.migrateStorage(client, name, options)), flags);
}
