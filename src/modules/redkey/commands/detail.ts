/** What the page of one Redkey shows in `keelson ui`. Of a spec it gives no `config` or override, only their names. */
import { sameJson } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { Pod } from "../../../kube/objects/kinds.ts";
import { controllerOf, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import {
  type DetailContext,
  MissingError,
  type Readable,
  readable,
  type Unreadable,
  unreadableOf,
  valueOr,
} from "../../../runtime/status/detail.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { Redkey, RedkeyBackup, RedkeyConfig } from "../api/kind.ts";
import { activeRevision, phaseOf, type Revision } from "../api/revision.ts";
import type { RedkeyStatus } from "../api/schema.ts";
import { baseLabels } from "../manifests/labels.ts";
import { CordonedNodes, Pods } from "../observe/watched.ts";
import { maxmemoryFor, memoryLimitOf } from "../redis-conf/memory.ts";
import { redkeyHealth } from "../status/health.ts";
import { countSlots, parseRanges } from "../topology/model/slots.ts";
import { type BackupSummary, listBackups } from "./backups.ts";
import { summaryOf } from "./status.ts";

export type ServerDetail = RedkeyStatus["nodes"][string] & {
  readonly name: string;
  /** Absent if pods may not be read. */
  readonly pod?: "Ready" | "NotReady" | "Missing";
  readonly node?: string;
  readonly zone?: string;
  readonly maxmemoryBytes?: number;
};

export interface ShardDetail {
  /** The letter that `keelson redkey status` gives it. */
  readonly letter: string;
  readonly ranges: readonly (readonly [first: number, last: number])[];
  readonly slots: number;
  /** The primary first. */
  readonly servers: readonly ServerDetail[];
}

export interface RevisionDetail {
  readonly sequence: number;
  readonly phase: string;
  readonly operation: string | undefined;
  readonly createdAt: string;
  readonly primaries: number;
  readonly replicasPerPrimary: number;
  readonly image: string | undefined;
  /** The names of the fields that differ from the revision before, if that is still kept. */
  readonly changed: readonly string[] | undefined;
}

export interface RedkeyDetail {
  readonly health: Health;
  readonly mode: string;
  readonly status: Omit<RedkeyStatus, "nodes" | "conditions"> | undefined;
  readonly problems: readonly { readonly type: string; readonly status: string; readonly message: string }[];
  readonly hasSlots: boolean;
  readonly shards: readonly ShardDetail[];
  /** Pods that the status does not list yet. */
  readonly startingPods: readonly string[];
  /** Why nodes or zones are not shown. */
  readonly unreadablePlacement: readonly Unreadable[];
  /** The newest first. */
  readonly revisions: Readable<readonly RevisionDetail[]>;
  readonly backups: Readable<readonly BackupSummary[]>;
}

const zoneLabel = "topology.kubernetes.io/zone";

export async function readRedkeyDetail({ client, watch }: DetailContext, ref: ObjectRef): Promise<RedkeyDetail> {
  const { namespace, name } = ref;
  const ownPods = { ...Pods, namespace, labelSelector: { matchLabels: baseLabels(name) } };
  for (const source of [{ ...Redkey, name }, RedkeyConfig, RedkeyBackup, ownPods]) watch({ ...source, namespace });
  const redkey = await client.get(Redkey, ref);
  if (redkey === undefined) throw new MissingError(`There is no Redkey ${keyOf(ref)}.`);
  const [pods, revisions, backups] = await Promise.all([
    readable(client.list(ownPods, ownPods)),
    readable(listRevisions(client, redkey)),
    readable(listBackups(client, namespace, name)),
  ]);
  const zones = await readable(zonesOf(client, valueOr(pods, [])));

  const summary = summaryOf(redkey);
  const { nodes = {}, conditions: _conditions, ...status } = redkey.status ?? { phase: "" };
  const conf = activeRevision(valueOr(revisions, []))?.spec.redisConfig ?? redkey.spec?.config ?? "";
  const serverOf = (podName: string): ServerDetail => {
    const server = { ...nodes[podName], name: podName };
    if (pods.is !== "read") return server;
    const pod = pods.value.find(({ metadata }) => metadata.name === podName);
    if (pod === undefined) return { ...server, pod: "Missing" };
    const maxmemoryBytes = maxmemoryFor(conf, memoryLimitOf(pod.spec));
    const isReady = pod.status?.conditions?.some((one) => one.type === "Ready" && one.status === "True");
    return {
      ...server,
      pod: isReady && pod.metadata.deletionTimestamp === undefined ? "Ready" : "NotReady",
      node: pod.spec.nodeName,
      zone: valueOr(zones, undefined)?.get(pod.spec.nodeName ?? ""),
      maxmemoryBytes: Number.isFinite(maxmemoryBytes) ? maxmemoryBytes : undefined,
    };
  };
  const shards = (summary?.rows ?? []).map(([letter = "", primary = ""]): ShardDetail => {
    const slots = nodes[primary]?.slots;
    const ranges = slots ? parseRanges(slots) : [];
    const replicas = Object.keys(nodes).filter((other) => nodes[other]?.primary === primary);
    return { letter, ranges, slots: countSlots(ranges), servers: [primary, ...replicas].map(serverOf) };
  });
  return {
    health: redkeyHealth(redkey, Date.now()),
    mode: redkey.spec?.mode ?? "cluster",
    status: redkey.status && status,
    problems: (summary?.problems ?? []).map(({ type, status, reason, message }) => ({
      type,
      status,
      message: message || reason,
    })),
    hasSlots: summary?.slotMap !== undefined,
    shards,
    startingPods: valueOr(pods, []).flatMap(({ metadata }) => (metadata.name in nodes ? [] : [metadata.name])),
    unreadablePlacement: unreadableOf([pods, zones]),
    revisions: revisions.is === "read" ? { is: "read", value: describeRevisions(revisions.value) } : revisions,
    backups,
  };
}

async function listRevisions(client: Client, { metadata }: Redkey): Promise<Revision[]> {
  const all = await client.list(RedkeyConfig, { namespace: metadata.namespace });
  return all
    .filter((one): one is Revision => one.spec !== undefined && controllerOf(one)?.uid === metadata.uid)
    .sort((left, right) => left.spec.sequence - right.spec.sequence);
}

function describeRevisions(revisions: readonly Revision[]): RevisionDetail[] {
  const described = revisions.map((revision, index): RevisionDetail => {
    const { sequence, primaries, replicasPerPrimary = 0, image } = revision.spec;
    const after: Readonly<Record<string, unknown>> = revision.spec;
    const before: typeof after | undefined = revisions[index - 1]?.spec;
    const differs = (field: string): boolean =>
      field !== "sequence" && !sameJson(before?.[field] ?? null, after[field] ?? null);
    return {
      ...{ sequence, primaries, replicasPerPrimary, image },
      phase: phaseOf(revision),
      operation: revision.status?.status,
      createdAt: revision.metadata.creationTimestamp,
      changed: before && Object.keys({ ...before, ...after }).filter(differs),
    };
  });
  return described.toReversed();
}

async function zonesOf(client: Client, pods: readonly Pod[]): Promise<Map<string, string | undefined>> {
  const names = [...new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []))];
  const nodes = await Promise.all(names.map((name) => client.get(CordonedNodes, { name })));
  return new Map(names.map((name, index) => [name, nodes[index]?.metadata.labels?.[zoneLabel]]));
}
