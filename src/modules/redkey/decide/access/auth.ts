import { type Passwords, secretParts, storedPasswords } from "../../manifests/auth-secret.ts";
import type { Observed } from "../../observe/observed.ts";
import { type Action, type Decision, serverAction } from "../common/decision.ts";
import { earliest } from "../common/upkeep.ts";
import { applySecret } from "../kubernetes/secrets.ts";
import { nextAuthStep, withPassword } from "./password-rotation.ts";
import { decideUsers } from "./users.ts";

export function decideAuth(observed: Observed): Pick<Decision, "actions" | "dueMs"> {
  const { spec, objects, pods, reachable, nowMs } = observed;
  const password = observed.password as string | undefined;
  const inUse = new Set(reachable.map(({ server }) => server.password));
  const passwords = withPassword(storedPasswords(objects), password, inUse);
  const users = decideUsers(observed);
  const store = (next: Passwords): Action[] => applySecret(observed, "secret", secretParts(next, users.stored));
  // They are saved in the Secret before any server is changed.
  const storing = store(passwords);
  if (storing.length > 0) return { actions: [...users.checks, ...storing] };
  if (users.actions.length > 0) return { actions: users.actions };
  const allReachable = pods.filter(({ isRunning }) => isRunning).length === reachable.length;
  const overlapMs = (spec.auth?.overlapSeconds ?? 0) * 1000;
  const servers = reachable.map((pod) => ({ pod, ...pod.server }));
  const step = nextAuthStep(passwords, servers, { allReachable, overlapMs, nowMs });
  switch (step.do) {
    case "nothing":
      return { actions: [], dueMs: users.dueMs };
    case "wait":
      return { actions: [], dueMs: earliest([step.untilMs, users.dueMs]) };
    case "noteShared":
      return { actions: store({ ...passwords, sharedMs: nowMs }) };
    default:
      return { actions: step.on.map(({ pod }) => serverAction({ do: step.do, pod, password })) };
  }
}
