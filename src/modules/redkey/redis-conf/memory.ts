/** Divides a container's memory limit, so that a server refuses writes before the kernel kills it. */
import { quantityValue } from "../../../formats/quantity.ts";
import type { PodSpec } from "../../../kube/objects/kinds.ts";
import { serverContainer } from "../api/names.ts";
import { valueIn } from "./change.ts";

export interface MemoryShares {
  /** Half of what the process leaves. The other half is for a fork's copied pages and for replication. */
  readonly maxmemoryBytes: number;
  readonly replicaBufferBytes: number;
  /** It counts against `maxmemoryBytes`, and Valkey's own 10 MiB could fill a small server that has no keys. */
  readonly backlogBytes: number;
  /** The highest maxmemory that the limit can hold, with no room for a fork. */
  readonly ceilingBytes: number;
}

const mebibyte = 2 ** 20;
const units: Readonly<Record<string, number>> = { k: 1e3, m: 1e6, g: 1e9, kb: 2 ** 10, mb: 2 ** 20, gb: 2 ** 30 };

/** `undefined` if the server has no limit. */
export function memoryLimitOf({ containers, resources }: PodSpec): number | undefined {
  const own = containers.find(({ name }) => name === serverContainer)?.resources;
  return quantityValue(String(own?.limits?.memory ?? resources?.limits?.memory)) || undefined;
}

export function sharesOf(limitBytes: number): MemoryShares {
  const roomBytes = limitBytes - Math.min(16 * mebibyte, limitBytes / 4);
  return {
    maxmemoryBytes: Math.floor(roomBytes / 2),
    replicaBufferBytes: Math.floor(roomBytes / 4),
    backlogBytes: Math.floor(roomBytes / 16),
    ceilingBytes: Math.floor(Math.min(roomBytes, limitBytes * 0.875)),
  };
}

/** Infinite for `maxmemory 0`; `undefined` if there is no such line, or none that a server would take. */
export function maxmemoryIn(conf: string): number | undefined {
  const [, digits, unit = ""] = /^(\d+)(b|[kmg]b?)?$/.exec(valueIn(conf, "maxmemory")?.toLowerCase() ?? "") ?? [];
  return digits === undefined ? undefined : Number(digits) * (units[unit] ?? 1) || Number.POSITIVE_INFINITY;
}

/** The config's own value if the limit can hold it, and else the derived one. Infinite if there is neither. */
export function maxmemoryFor(conf: string, limitBytes: number | undefined): number {
  const asked = maxmemoryIn(conf);
  if (limitBytes === undefined) return asked ?? Number.POSITIVE_INFINITY;
  const { maxmemoryBytes, ceilingBytes } = sharesOf(limitBytes);
  return asked !== undefined && asked <= ceilingBytes ? asked : maxmemoryBytes;
}

export function inMebibytes(bytes: number): string {
  return `${Math.round(bytes / mebibyte)} MiB`;
}
