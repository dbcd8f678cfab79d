/** The logic of `keelson redkey status`. */

import type { Client } from "../../../kube/client/client.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import { Redkey } from "../api/kind.ts";
import type { RedkeyStatus } from "../api/schema.ts";
import { countSlots, parseRanges } from "../topology/model/slots.ts";
import { slotCount } from "../topology/model/types.ts";
import { watchObject } from "./watch-object.ts";

export interface StatusSummary extends ReturnType<typeof slotMapOf> {
  readonly status: RedkeyStatus;
  /** The conditions that a user should look at. */
  readonly problems: NonNullable<RedkeyStatus["conditions"]>;
}

/** Calls `report` once or, with `watch`, at every change until the Redkey is deleted. `undefined` means no status yet. */
export async function reportStatus(
  client: Client,
  ref: ObjectRef,
  watch: boolean,
  report: (summary: StatusSummary | undefined) => void,
): Promise<void> {
  const redkey = await client.get(Redkey, ref);
  if (redkey === undefined) throw new Error(`there is no Redkey ${keyOf(ref)}`);
  if (!watch) return report(summaryOf(redkey));
  await watchObject(client, Redkey, ref, undefined, (object) => void report(summaryOf(object)));
}

export function summaryOf({ status }: Redkey): StatusSummary | undefined {
  if (status === undefined) return undefined;
  const problems = (status.conditions ?? []).filter(
    ({ type, status: value, message }) =>
      type === "Evacuating" ||
      (value === "False" && !["Error", "ConfigPending"].includes(type) && (type !== "Ready" || message !== "")),
  );
  return { status, problems, ...slotMapOf(status) };
}

const width = 64;
const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/** A cluster's shards as a table, and its slots as one line in which each shard has a letter. */
function slotMapOf({ nodes }: RedkeyStatus): { rows: string[][]; slotMap: string | undefined } {
  const all = Object.entries(nodes).sort(([left], [right]) => left.localeCompare(right, "en", { numeric: true }));
  const primaries = all.filter(
    ([, { role, primary }]) => role !== "replica" || nodes[primary ?? ""]?.role !== "primary",
  );
  const shards = primaries.map(([name, node], index) => ({
    name,
    node,
    letter: letters[index % letters.length] ?? "?",
    ranges: node.slots ? parseRanges(node.slots) : [],
  }));
  const rows = shards.map(({ name, node, letter, ranges }) => [
    letter,
    name,
    node.ip ?? "",
    node.id === undefined ? "-" : String(countSlots(ranges)),
    all
      .flatMap(([other, { primary, replicationStatus }]) =>
        primary === name ? [`${other} (${replicationStatus})`] : [],
      )
      .join(", ") || "-",
  ]);
  const cells = Array.from({ length: width }, (_, cell) => {
    const slot = Math.floor(((cell + 0.5) * slotCount) / width);
    return shards.find(({ ranges }) => ranges.some(([first, last]) => first <= slot && slot <= last))?.letter ?? ".";
  });
  return { rows, slotMap: all.some(([, { id }]) => id !== undefined) ? cells.join("") : undefined };
}
