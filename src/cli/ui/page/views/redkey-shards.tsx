/** Where a Redkey's slots and servers are. */
import type { VNode } from "preact";
import type { RedkeyDetail, ServerDetail, ShardDetail } from "../../../../modules/redkey/commands.ts";
import { Badge } from "../common/badge.tsx";
import { byteSize, counted } from "../common/format.ts";
import { Card, Empty, NotShown, Table } from "../common/layout.tsx";

const slotCount = 16_384;
const colourOf = (index: number): string => `shard-${index % 8}`;

function ShardLetter({ shard, index }: { readonly shard: ShardDetail; readonly index: number }): VNode {
  return <span class={`letter ${colourOf(index)}`}>{shard.letter}</span>;
}

export function SlotMap({ data: { shards, status } }: { readonly data: RedkeyDetail }): VNode {
  const { slotsMoved = 0, slotsToMove, phase } = status ?? {};
  const unowned = slotCount - shards.reduce((sum, { slots }) => sum + slots, 0);
  return (
    <Card
      title="Slots"
      aside={unowned > 0 ? `${counted(unowned, "slot")} with no known owner` : "All 16,384 have an owner"}
    >
      <div class="padded">
        <svg
          class="slots"
          viewBox={`0 0 ${slotCount} 1`}
          preserveAspectRatio="none"
          role="img"
          aria-label="The owner of each slot"
        >
          {shards.map(({ letter, ranges, servers }, index) => (
            <path
              key={servers[0]?.name}
              class={colourOf(index)}
              d={ranges.map(([first, last]) => `M${first} 0H${last + 1}V1H${first}z`).join("")}
            >
              <title>{`Shard ${letter}: ${servers[0]?.name}`}</title>
            </path>
          ))}
        </svg>
        <p class="scale muted">
          {[0, 4096, 8192, 12_288, 16_383].map((slot) => (
            <span key={slot}>{slot}</span>
          ))}
        </p>
        <p class="line legend">
          {shards.map((shard, index) => (
            <span key={shard.servers[0]?.name} class="line">
              <ShardLetter shard={shard} index={index} /> {counted(shard.slots, "slot")}
            </span>
          ))}
        </p>
        {Boolean(slotsToMove) && phase !== "Ready" && (
          <label class="line moving">
            Moved {slotsMoved.toLocaleString("en")} of {counted(slotsToMove ?? 0, "slot")}
            <progress class="grows" value={slotsMoved} max={slotsToMove} />
          </label>
        )}
      </div>
    </Card>
  );
}

function serversOf({ shards }: RedkeyDetail): { server: ServerDetail; shard: ShardDetail; index: number }[] {
  return shards.flatMap((shard, index) => shard.servers.map((server) => ({ server, shard, index })));
}

export function Placement({ data }: { readonly data: RedkeyDetail }): VNode {
  const placed = serversOf(data).filter(({ server }) => server.node !== undefined);
  const zones = [...new Set(placed.map(({ server }) => server.zone))].sort();
  const nodesIn = (zone: string | undefined): (string | undefined)[] =>
    [...new Set(placed.filter(({ server }) => server.zone === zone).map(({ server }) => server.node))].sort();
  const noZone = data.unreadablePlacement.length > 0 ? "Zone not known" : "No zone label";
  return (
    <Card title="Nodes and zones">
      {data.unreadablePlacement.map((why) => (
        <NotShown key={why.message} why={why} />
      ))}
      {placed.length + data.unreadablePlacement.length === 0 && <Empty>No server is on a node.</Empty>}
      {placed.length > 0 && (
        <div class="padded zones">
          {zones.map((zone) => (
            <div key={zone} class="zone">
              <h3>{zone ?? noZone}</h3>
              {nodesIn(zone).map((node) => (
                <div key={node} class="node">
                  <p class="name">{node}</p>
                  <p class="line">
                    {placed
                      .filter(({ server }) => server.node === node)
                      .map(({ server, shard, index }) => (
                        <span key={server.name} class={`server ${server.role}`}>
                          <ShardLetter shard={shard} index={index} />
                          {server.name} <span class="muted">{server.role}</span>
                        </span>
                      ))}
                  </p>
                </div>
              ))}
            </div>
          ))}
        </div>
      )}
    </Card>
  );
}

export function Servers({ data }: { readonly data: RedkeyDetail }): VNode {
  const servers = serversOf(data);
  const starting = data.startingPods.length > 0 && `Not reported yet: ${data.startingPods.join(", ")}`;
  return (
    <Card title="Servers" aside={starting}>
      {servers.length === 0 ? (
        <Empty>No server has been reported.</Empty>
      ) : (
        <Table headings={["Shard", "Pod", "State", "Role", "Replication", "Memory of keys", "Version"]}>
          {servers.map(({ server, shard, index }) => (
            <tr key={server.name}>
              <td>
                <ShardLetter shard={shard} index={index} />
              </td>
              <td class="name">{server.name}</td>
              <td>
                <Badge word={server.pod ?? "Unknown"} />
              </td>
              <td>{server.primary ? `replica of ${server.primary}` : server.role}</td>
              <td>
                {server.replicationStatus ? (
                  <Badge word={server.replicationStatus} label={`Link ${server.replicationStatus}`} />
                ) : (
                  <span class="muted">{counted(shard.servers.length - 1, "replica")}</span>
                )}
              </td>
              <td>
                <Memory server={server} />
              </td>
              <td class="muted">{server.version}</td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

function Memory({ server: { dataBytes, maxmemoryBytes } }: { readonly server: ServerDetail }): VNode {
  if (dataBytes === undefined) return <span class="muted">Not reported</span>;
  // The status gives it only to within 1 MiB.
  const used = dataBytes < 2 ** 20 ? "Under 1 MiB" : byteSize(Number(dataBytes));
  if (maxmemoryBytes === undefined) return <span>{used}</span>;
  return (
    <label class="line">
      <meter value={Number(dataBytes) / maxmemoryBytes} low={0.75} high={0.9} optimum={0} />
      {used} of {byteSize(maxmemoryBytes)}
    </label>
  );
}
