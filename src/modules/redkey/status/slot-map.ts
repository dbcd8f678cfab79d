import type { RedkeyStatus } from "../api/schema.ts";
import { countSlots, parseRanges } from "../topology/model/slots.ts";
import { slotCount } from "../topology/model/types.ts";

const width = 64;
const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/** A cluster's shards as a table, and its slots as one line in which each shard has a letter. */
export function slotMapOf({ nodes }: RedkeyStatus): { rows: string[][]; slotMap: string | undefined } {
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
