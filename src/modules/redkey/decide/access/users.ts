/** Decides the stored ACL users, and which servers must be given them. */

import { hashJson } from "../../../../formats/hash.ts";
import { sameJson } from "../../../../formats/json.ts";
import { maxEarlier, type StoredUser, storedUsers } from "../../manifests/auth-secret.ts";
import type { Observed } from "../../observe/observed.ts";
import { type AclUser, aclWords, usersInConf } from "../../redis-conf/users.ts";
import { type Action, serverAction } from "../common/decision.ts";
import { hasServed } from "../common/spec-change.ts";
import { earliest } from "../common/upkeep.ts";

/** Longer than a kubelet takes to refresh a mounted Secret. */
const rememberRemovedMs = 600_000;

export interface UsersDecision {
  /** What the Secret is to hold. */
  readonly stored: readonly StoredUser[];
  /** To run before the Secret is written, since a server does not start from a file with a rule that it rejects. */
  readonly checks: readonly Action[];
  /** To run once the Secret holds `stored`. */
  readonly actions: readonly Action[];
  readonly dueMs?: number;
}

export function decideUsers(observed: Observed): UsersDecision {
  const { objects, pods, reachable, history, nowMs } = observed;
  const before = storedUsers(objects.secret);
  const wanted = (observed.users ?? []) as readonly AclUser[];
  const unchecked = wanted.filter(
    ({ name, rules }) => !before.some((one) => one.name === name && one.rules === rules && !one.isUnchecked),
  );
  const judges = [...new Map(reachable.map((pod) => [`${pod.server.engine} ${pod.server.version}`, pod])).values()];
  if (unchecked.length > 0 && judges.length === 0)
    return { stored: withoutJudge(observed, before, wanted, unchecked), checks: [], actions: [] };
  const checks =
    unchecked.length > 0 ? judges.map((pod) => serverAction({ do: "checkRules", pod, users: unchecked })) : [];
  const next = withWanted(before, wanted, nowMs);
  if (!sameJson(next, before) || next.length === 0) return { stored: next, checks, actions: [] };

  const users = next.filter(({ removedMs }) => removedMs === undefined);
  // A user that has moved to `config` is no longer Keelson's to delete.
  const declared = usersInConf(observed.spec.redisConfig ?? "");
  const removed = next.filter((one) => !users.includes(one) && !declared.includes(one.name)).map(({ name }) => name);
  const actions = reachable
    .filter(({ server }) => history.users.get(server.runId) !== usersFingerprint(users, removed, server.usersDigest))
    .map((pod): Action => ({ do: "setUsers", pod, users, removed }));
  if (actions.length > 0 || pods.some(({ isRunning, server }) => isRunning && !server))
    return { stored: next, checks, actions };
  const ends = next.map((user) => ({ user, endMs: endOf(user, observed) }));
  const stored = ends.flatMap(({ user, endMs }): StoredUser[] => {
    if (endMs === undefined) return [user];
    if (user.removedMs !== undefined) return nowMs < endMs ? [user] : [];
    return [
      nowMs < endMs
        ? { ...user, sharedMs: user.sharedMs ?? nowMs }
        : { ...user, hashes: user.hashes.slice(0, 1), sharedMs: undefined },
    ];
  });
  return { stored, checks, actions, dueMs: earliest(ends.map(({ endMs }) => endMs)) };
}

/** No server answers that could check the rules. */
function withoutJudge(
  observed: Observed,
  before: readonly StoredUser[],
  wanted: readonly AclUser[],
  unchecked: readonly AclUser[],
): readonly StoredUser[] {
  const isUnchecked = ({ name }: AclUser): boolean => unchecked.some((user) => user.name === name);
  // A rule may be why they exit. Without it they start, and can then say what is wrong with it.
  if (
    observed.pods.some(({ restarts, startFailure }) => restarts > 0 || startFailure) &&
    !observed.pods.some((pod) => pod.isRunning && pod.isReady)
  )
    return before.filter((user) => !isUnchecked(user));
  return hasServed(observed)
    ? before
    : wanted.map((user) => ({ ...user, isUnchecked: isUnchecked(user) || undefined }));
}

/** Equal for as long as a server has the users that it was last given. */
export function usersFingerprint(users: readonly AclUser[], removed: readonly string[], digest: string): string {
  return hashJson([users.map((user) => [user.name, aclWords(user)]), removed, digest], 16);
}

function withWanted(before: readonly StoredUser[], wanted: readonly AclUser[], nowMs: number): StoredUser[] {
  const kept = wanted.map((user): StoredUser => {
    const earlier = before.find(({ name, removedMs }) => name === user.name && removedMs === undefined);
    if (earlier === undefined) return user;
    if (earlier.hashes[0] === user.hashes[0]) return { ...earlier, rules: user.rules, isUnchecked: undefined };
    return { ...user, hashes: [...new Set([...user.hashes, ...earlier.hashes])].slice(0, 1 + maxEarlier) };
  });
  const removed = before
    .filter(({ name }) => !wanted.some((user) => user.name === name))
    .map(({ name, rules, removedMs = nowMs }) => ({ name, rules, hashes: [], removedMs }));
  return [...kept, ...removed];
}

/** When a removed user is forgotten, or an earlier password ends. Call it only once every server has the user as stored. */
function endOf({ name, hashes, sharedMs, removedMs }: StoredUser, { spec, nowMs }: Observed): number | undefined {
  if (removedMs !== undefined) return removedMs + rememberRemovedMs;
  const overlapSeconds =
    spec.users?.find((user) => user.name === name)?.overlapSeconds ?? spec.auth?.overlapSeconds ?? 0;
  return hashes.length > 1 ? (sharedMs ?? nowMs) + overlapSeconds * 1000 : undefined;
}
