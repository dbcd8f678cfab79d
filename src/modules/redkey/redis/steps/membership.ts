import { pause } from "../../../../kube/async/timing.ts";
import { intersectRanges } from "../../topology/model/slots.ts";
import type { NodeRef, SlotRange } from "../../topology/model/types.ts";
import type { Roster } from "../protocol/cluster-nodes.ts";
import type { Link } from "../protocol/node-client.ts";
import { type StepContext, together } from "./step-context.ts";

/** After this long the server itself gives a manual failover up. */
const failoverTimeoutMs = 5000;
const notAReplica = /should send CLUSTER FAILOVER to a (replica|slave)/;

/** A server that is among `others` meets itself, and so learns its own address. */
export async function meet(node: NodeRef, others: readonly NodeRef[], context: StepContext): Promise<void> {
  // An address that has passed to another cluster's pod would merge the two clusters.
  await together([node, ...others].map((one) => context.verified(one)));
  const link = await context.verified(node);
  await link.change(others.map(({ ip }) => ["CLUSTER", "MEET", ip, context.port]));
  await awaitRoster(link, link.session.meetWaitMs ?? 0, context, ({ members }) =>
    others.every((other) => members.some(({ id, ip }) => id === other.id && ip === other.ip)),
  );
}

export async function replicate(node: NodeRef, primary: NodeRef, context: StepContext): Promise<void> {
  await together([node, primary].map((one) => context.verified(one)));
  const link = await context.verified(node);
  if ((await link.roster()).self.primaryId === primary.id) return;
  // A replica drops its copy for its new primary's, so that one must not itself have become a replica.
  if (!(await (await context.verified(primary)).roster()).self.flags.includes("master"))
    throw new Error(`pod ${node.name} cannot replicate pod ${primary.name}, which is not a primary`);
  await link.change([["CLUSTER", "REPLICATE", primary.id]], /Unknown node|only replicate a (master|primary)/);
}

export async function failover(node: NodeRef, context: StepContext): Promise<void> {
  const link = await context.verified(node);
  await link.change([["CLUSTER", "FAILOVER"]], notAReplica);
  // Asking again would start it over, so it is given time to end.
  await awaitRoster(link, failoverTimeoutMs, context, ({ self }) => self.flags.includes("master"));
}

export async function takeOver(
  node: NodeRef,
  lostId: string,
  ceded: readonly SlotRange[],
  context: StepContext,
): Promise<void> {
  const link = await context.verified(node);
  // It may have won an election since, or have turned to a replica that did.
  const { self, members } = await link.roster();
  if (self.primaryId !== lostId) return;
  const outdated = intersectRanges(ceded, members.find(({ id }) => id === lostId)?.slots ?? []);
  if (outdated.length > 0) await link.change([["CLUSTER", "DELSLOTSRANGE", ...outdated.flat()]]);
  await link.change([["CLUSTER", "FAILOVER", "TAKEOVER"]], notAReplica);
}

export async function forget(node: NodeRef, ids: readonly string[], context: StepContext): Promise<void> {
  const link = await context.verified(node);
  const others = ids.filter((id) => id !== node.id);
  await link.change(
    others.map((id) => ["CLUSTER", "FORGET", id]),
    /Unknown node/,
  );
}

async function awaitRoster(
  link: Link,
  timeoutMs: number,
  context: StepContext,
  holds: (roster: Roster) => boolean,
): Promise<void> {
  const giveUpAtMs = performance.now() + timeoutMs;
  while (!context.isOverBudget() && performance.now() < giveUpAtMs && !holds(await link.roster()))
    await pause(20, context.signal);
}
