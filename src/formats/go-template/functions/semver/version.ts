/** Semantic versions as Sprig reads them: `v` is allowed, and the minor and patch numbers may be left out. */
import type { Bytes } from "../../core/bytes.ts";
import { fault } from "../../core/fault.ts";

export interface Version {
  readonly major: bigint;
  readonly minor: bigint;
  readonly patch: bigint;
  readonly prerelease: Bytes;
  readonly metadata: Bytes;
}

const maxVersionBytes = 256;
const uint64Limit = 2n ** 64n;

export const labelSource = String.raw`[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*`;
const versionPattern = new RegExp(
  String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:-(${labelSource}))?(?:\+(${labelSource}))?$`,
);

export function parseVersion(text: Bytes): Version {
  const match = text.length <= maxVersionBytes ? versionPattern.exec(text) : null;
  const [, major = "0", minor = "0", patch = "0", prerelease = "", metadata = ""] = match ?? [];
  const tooLarge = [major, minor, patch].some((part) => BigInt(part) >= uint64Limit);
  if (match === null || tooLarge || /(?:^|\.)0\d+(?:\.|$)/.test(prerelease))
    throw fault`${text} is not a semantic version`;
  return { major: BigInt(major), minor: BigInt(minor), patch: BigInt(patch), prerelease, metadata };
}

export function formatVersion({ major, minor, patch, prerelease, metadata }: Version): Bytes {
  return `${major}.${minor}.${patch}${prerelease && `-${prerelease}`}${metadata && `+${metadata}`}`;
}

function order<T extends bigint | number | string>(left: T, right: T): number {
  return left < right ? -1 : left > right ? 1 : 0;
}

/** -1, 0 or 1. Metadata does not count. */
export function compareVersions(left: Version, right: Version): number {
  const byNumber = order(left.major, right.major) || order(left.minor, right.minor) || order(left.patch, right.patch);
  if (byNumber !== 0 || left.prerelease === right.prerelease) return byNumber;
  if (left.prerelease === "" || right.prerelease === "") return left.prerelease === "" ? 1 : -1;
  const ours = left.prerelease.split(".");
  const theirs = right.prerelease.split(".");
  const at = ours.findIndex((identifier, index) => identifier !== theirs[index]);
  const [one, other] = [ours[at], theirs[at]];
  if (one === undefined || other === undefined) return order(ours.length, theirs.length);
  if (isNumeric(one) && isNumeric(other)) return order(BigInt(one), BigInt(other));
  return Number(isNumeric(other)) - Number(isNumeric(one)) || order(one, other);
}

function isNumeric(identifier: Bytes): boolean {
  return /^\d+$/.test(identifier) && BigInt(identifier) < uint64Limit;
}
