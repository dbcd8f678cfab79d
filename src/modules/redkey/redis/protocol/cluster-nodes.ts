import { mergeRanges } from "../../topology/model/slots.ts";
import { type Member, type OpenSlot, type SlotRange, slotCount } from "../../topology/model/types.ts";
import { countOf, UnreadableReply } from "./replies.ts";

export type SlotMarker = Omit<OpenSlot, "keys">;

export interface ClusterNodes {
  readonly self: Member;
  readonly members: readonly Member[];
  readonly markers: readonly SlotMarker[];
}

const nodeId = /^[0-9a-f]{40}$/;

/** Reads all of CLUSTER NODES or none of it: a line that was skipped could be one that owns slots. */
export function parseClusterNodes(text: string): ClusterNodes {
  const lines = text
    .split(/\r?\n/)
    .filter((line) => line !== "")
    .map(parseLine);
  const [own, ...alsoOwn] = lines.filter(({ member }) => member.flags.includes("myself"));
  if (own === undefined || alsoOwn.length > 0) throw new UnreadableReply("one line for the node itself");
  return { self: own.member, members: lines.map(({ member }) => member), markers: own.markers };
}

function parseLine(line: string): { member: Member; markers: SlotMarker[] } {
  const [id = "", address = "", flags = "", primaryId = "", , , epoch, linkState, ...slots] = line.trimEnd().split(" ");
  // An IPv6 address has colons of its own and no brackets.
  const [, ip, port, hostname] = /^([^@,]*):(\d+)@\d+(?:,([^,]*)|$)/.exec(address) ?? [];
  const hasIds = nodeId.test(id) && (primaryId === "-" || nodeId.test(primaryId));
  if (!hasIds || ip === undefined || (linkState !== "connected" && linkState !== "disconnected"))
    throw new UnreadableReply("a line of CLUSTER NODES");
  const member = {
    id,
    ip,
    port: Number(port),
    hostname: hostname || undefined,
    flags: flags.split(","),
    primaryId: primaryId === "-" ? undefined : primaryId,
    epoch: countOf(epoch),
    isConnected: linkState === "connected",
    slots: mergeRanges(slots.filter((word) => !word.startsWith("[")).map(parseRange)),
  };
  return { member, markers: slots.filter((word) => word.startsWith("[")).map(parseMarker) };
}

function parseMarker(word: string): SlotMarker {
  const [, slot, arrow, peerId] = /^\[(\d+)-([<>])-([0-9a-f]{40})\]$/.exec(word) ?? [];
  if (slot === undefined || peerId === undefined) throw new UnreadableReply("an open slot");
  return { slot: parseRange(slot)[0], state: arrow === ">" ? "migrating" : "importing", peerId };
}

/** From `7` or `7-9`. */
function parseRange(text: string): SlotRange {
  const [, first, last = first] = /^(\d{1,5})(?:-(\d{1,5}))?$/.exec(text) ?? [];
  const range = [Number(first), Number(last)] as const;
  if (!(range[0] <= range[1] && range[1] < slotCount)) throw new UnreadableReply("a range of slots");
  return range;
}
