import type { NodeView } from "../topology/contract.ts";
import { engineOf } from "./engines.ts";
import { parseInfo } from "./info.ts";
import type { Link } from "./link.ts";
import { countOf, textOf } from "./replies.ts";

/** What a server says of itself and the others, or `undefined` if it is standalone. */
export async function viewOf(link: Link): Promise<NodeView | undefined> {
  const [text] = await link.read([["INFO"]]);
  const { isClustered, isLoading, ...info } = parseInfo(textOf(text));
  // Until it has loaded, a primary that holds keys can pass for an empty one.
  if (isLoading && info.replication === undefined) throw new Error(`pod ${link.pod.name} is still loading its data`);
  if (!isClustered) return undefined;
  const engine = await engineOf(link);
  // Migrations are read first, so that one which ends in between is never missing from both answers.
  // A replica only mirrors its primary's, and must not hold anything up with a stale copy.
  const migrations = engine === undefined || info.replication !== undefined ? [] : await engine.list(link);
  const { self, members, markers } = await link.roster();
  const [health, ...counts] = await link.read([
    ["CLUSTER", "INFO"],
    ...markers.map(({ slot }) => ["CLUSTER", "COUNTKEYSINSLOT", slot] as const),
  ]);
  return {
    ...info,
    id: self.id,
    members,
    openSlots: markers.map((marker, index) => ({ ...marker, keys: countOf(counts[index]) })),
    // One that Redis keeps retrying may never end. It takes another move to cancel it and fall back.
    runningMigrations: migrations.filter(({ state }) => state === "running").length,
    isDown: !textOf(health).includes("cluster_state:ok"),
    moves: engine?.name ?? "pipelined",
  };
}
