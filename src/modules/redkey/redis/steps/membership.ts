/** The commands that change cluster membership and roles: MEET, REPLICATE, FAILOVER and FORGET. */
import { pause } from "../../../../kube/async/timing.ts";
import { intersectRanges } from "../../topology/model/slots.ts";
import type { Member, NodeRef, SlotRange } from "../../topology/model/types.ts";
import type { ClusterNodes } from "../protocol/cluster-nodes.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { allAfterSettling, type StepContext } from "./step-context.ts";

/** After this long the server itself gives a manual failover up. */
const failoverTimeoutMs = 5000;
const notAReplica = /should send CLUSTER FAILOVER to a (replica|slave)/;

/** A server that is among `others` meets itself, and so learns its own address. */
export async function meet(node: NodeRef, others: readonly NodeRef[], context: StepContext): Promise<void> {
  // An address that has passed to another cluster's pod would merge the two clusters.
  await allAfterSettling([node, ...others].map((one) => context.verifiedClient(one)));
  const client = await context.verifiedClient(node);
  // A server behind a Service of its own is known by the address that it announces.
  const selves = await allAfterSettling(
    others.map(async (other) => (await (await context.verifiedClient(other)).clusterNodes()).self),
  );
  const isCurrent = ({ id, ip }: Member, other: NodeRef): boolean =>
    id === other.id &&
    (ip === other.ip || selves.some((self) => self.id === id && self.ip === ip && self.port !== context.port));
  await client.write(others.map(({ ip }) => ["CLUSTER", "MEET", ip, context.port]));
  await waitForClusterNodes(client, client.session.meetWaitMs ?? 0, context, ({ members }) =>
    others.every((other) => members.some((member) => isCurrent(member, other))),
  );
}

export async function replicate(node: NodeRef, primary: NodeRef, context: StepContext): Promise<void> {
  await allAfterSettling([node, primary].map((one) => context.verifiedClient(one)));
  const client = await context.verifiedClient(node);
  if ((await client.clusterNodes()).self.primaryId === primary.id) return;
  // A replica drops its copy for its new primary's, so that one must not itself have become a replica.
  if (!(await (await context.verifiedClient(primary)).clusterNodes()).self.flags.includes("master"))
    throw new Error(`pod ${node.name} cannot replicate pod ${primary.name}, which is not a primary`);
  await client.write([["CLUSTER", "REPLICATE", primary.id]], /Unknown node|only replicate a (master|primary)/);
}

export async function failover(node: NodeRef, context: StepContext): Promise<void> {
  const client = await context.verifiedClient(node);
  await client.write([["CLUSTER", "FAILOVER"]], notAReplica);
  // A second FAILOVER would restart it, so wait for this one to end.
  await waitForClusterNodes(client, failoverTimeoutMs, context, ({ self }) => self.flags.includes("master"));
}

export async function takeOver(
  node: NodeRef,
  lostId: string,
  ceded: readonly SlotRange[],
  context: StepContext,
): Promise<void> {
  const client = await context.verifiedClient(node);
  // It may have won an election since, or have turned to a replica that did.
  const { self, members } = await client.clusterNodes();
  if (self.primaryId !== lostId) return;
  const outdated = intersectRanges(ceded, members.find(({ id }) => id === lostId)?.slots ?? []);
  if (outdated.length > 0) await client.write([["CLUSTER", "DELSLOTSRANGE", ...outdated.flat()]]);
  await client.write([["CLUSTER", "FAILOVER", "TAKEOVER"]], notAReplica);
}

export async function forget(node: NodeRef, ids: readonly string[], context: StepContext): Promise<void> {
  const client = await context.verifiedClient(node);
  const others = ids.filter((id) => id !== node.id);
  await client.write(
    others.map((id) => ["CLUSTER", "FORGET", id]),
    /Unknown node/,
  );
}

async function waitForClusterNodes(
  client: NodeClient,
  timeoutMs: number,
  context: StepContext,
  holds: (clusterNodes: ClusterNodes) => boolean,
): Promise<void> {
  const giveUpAtMs = performance.now() + timeoutMs;
  while (!context.isPastDeadline() && performance.now() < giveUpAtMs && !holds(await client.clusterNodes()))
    await pause(20, context.signal);
}
