/** What the servers report, as series under the names that Redkey Operator's dashboards use. */
import type { Labels } from "../../../formats/selector.ts";
import { formatRanges } from "../topology/model/slots.ts";
import type { NodeState, TopologyHealth } from "../topology/model/types.ts";

export interface Sample {
  readonly name: string;
  readonly labels: Labels;
  readonly value: number;
}

export const defaultInfoKeys: readonly string[] = [
  ...["keyspace_hits", "keyspace_misses", "evicted_keys", "expired_keys", "connected_clients"],
  ...["total_commands_processed", "redis_version", "used_memory_rss", "maxmemory"],
  ...["used_cpu_sys", "used_cpu_user", "used_cpu_sys_children", "used_cpu_user_children"],
  ...["total_net_input_bytes", "total_net_output_bytes", "aof_base_size", "aof_current_size", "mem_aof_buffer"],
];

/** The user's labels never replace those that say which cluster a series is of, or what it measures. */
export function labelled(samples: readonly Sample[], cluster: Labels, extra: Labels = {}): Sample[] {
  const allowed = Object.entries(extra)
    .map(([name, value]) => [identifier(name), value] as const)
    .filter(([name]) => name !== "instanceId" && !name.startsWith("__"));
  const common = Object.fromEntries(allowed);
  return samples.map((sample) => ({ ...sample, labels: { ...common, ...sample.labels, ...cluster } }));
}

export function infoSamples(pod: string, info: ReadonlyMap<string, string>, keys: readonly string[]): Sample[] {
  if (keys.length === 0) return [];
  const labels = { instanceId: pod };
  const chosen = [...info].filter(([key]) => keys.includes(key) && !isDatabase(key));
  const databases = [...info].filter(([key]) => isDatabase(key));
  return [
    ...chosen.flatMap(([key, text]) => {
      const name = `redkey_${identifier(key.replace(/^redis_/, ""))}`;
      const parts = partsOf(text);
      if (parts.length === 0) return [sampleOf(name, key, text, labels)];
      return parts.map(([part, value]) => sampleOf(`${name}_${identifier(part)}`, `${key}_${part}`, value, labels));
    }),
    ...databases.flatMap(([database, text]) =>
      partsOf(text)
        .filter(([part]) => ["keys", "expires", "avg_ttl"].includes(part))
        .map(([part, value]) => sampleOf(`redkey_keyspace_${part}`, part, value, { ...labels, database })),
    ),
  ];
}

/** As one server sees the cluster. The counters of messages are left out: each reading would be a new series. */
export function topologySamples(
  nodeState: NodeState,
  clusterInfo: ReadonlyMap<string, string>,
  nowMs: number,
): Sample[] {
  const value = Math.floor(nowMs / 1000);
  const fields = [...clusterInfo].filter(([name]) => !name.startsWith("cluster_stats_"));
  const labels = Object.fromEntries(fields.map(([name, text]) => [identifier(name), text]));
  return [
    { name: "redkey_cluster_metrics", value, labels },
    ...nodeState.members.map(({ id, ip, flags, slots, primaryId = "-", isConnected }) => ({
      name: "redkey_nodes_metrics",
      value,
      labels: {
        nodeId: id,
        nodeIp: ip,
        role: flags.includes("slave") ? "slave" : "master",
        slots: formatRanges(slots),
        primaryId,
        state: isConnected ? "connected" : "disconnected",
      },
    })),
  ];
}

/** Errors and warnings match those of `redis-cli --cluster check`. If no server answered, the code is -1. */
export function healthSamples(health: TopologyHealth, nodeStates: readonly NodeState[]): Sample[] {
  const warnings = nodeStates.filter(({ openSlots }) => openSlots.length > 0).length;
  const errors =
    nodeStates.length === 0 ? 0 : Number(!health.slotsCovered) + Number(!health.viewsAgree && warnings === 0);
  return Object.entries({
    healthy: Number(Object.values(health).every(Boolean)),
    membership_ok: Number(health.membership),
    slots_covered_ok: Number(health.slotsCovered),
    balanced_ok: Number(health.slotsBalanced),
    check_errors: errors,
    check_warnings: warnings,
    check_command_output_code: nodeStates.length === 0 ? -1 : Math.sign(errors + warnings),
  }).map(([name, value]) => ({ name: `redkey_cluster_${name}`, labels: {}, value }));
}

function isDatabase(key: string): boolean {
  return /^db\d+$/.test(key);
}

/** From `a=1,b=2`. */
function partsOf(text: string): (readonly [name: string, value: string])[] {
  const parts = text.split(",").map((part) => /^([^=]+)=(.*)$/.exec(part));
  return parts.every((part) => part !== null) ? parts.map(([, name = "", value = ""]) => [name, value]) : [];
}

function sampleOf(name: string, key: string, text: string, labels: Labels): Sample {
  if (/^-?\d+(\.\d+)?%?$/.test(text)) return { name, labels, value: Number.parseFloat(text) };
  return { name, labels: { [identifier(key)]: text, ...labels }, value: -1 };
}

function identifier(text: string): string {
  return text.replace(/\W/g, "_").replace(/^(\d|$)/, "_$1");
}
