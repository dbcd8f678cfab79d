import type { Roster } from "../protocol/cluster-nodes.ts";
import type { Link } from "../protocol/node-client.ts";
import { listOf, textOf } from "../protocol/replies.ts";

/** Whether it lists itself under an address that is not its pod's because its config says so. No MEET changes that. */
export async function announcesOtherAddress(link: Link, { self }: Roster): Promise<boolean> {
  if (self.ip === "" || self.ip === link.pod.ip) return false;
  const [settings] = await link.read([["CONFIG", "GET", "cluster-announce-*ip*"]]);
  return listOf(settings).map(textOf).includes(self.ip);
}
