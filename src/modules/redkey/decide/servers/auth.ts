/** Brings the stored passwords, and then every server that answers, to the wanted one. */
import { hashJson } from "../../../../formats/hash.ts";
import { covers, type Json, sameJson } from "../../../../formats/json.ts";
import { authSecretName, hashAnnotation } from "../../api/names.ts";
import { type Passwords, secretParts, storedPasswords } from "../../manifests/auth-secret.ts";
import { metadataOf } from "../../manifests/manifests.ts";
import type { Observation } from "../../observe/observed.ts";
import { type Action, type Decision, onServer } from "../common/decision.ts";
import { isAsApplied } from "../objects/apply.ts";
import { nextAuthStep, withPassword } from "./password-rotation.ts";

export function decideAuth(observation: Observation): Pick<Decision, "actions" | "overlapEndsMs"> {
  const { spec, objects, pods, reachable, nowMs } = observation;
  const password = observation.password as string | undefined;
  const inUse = new Set(reachable.map(({ server }) => server.password));
  const passwords = withPassword(storedPasswords(objects), password, inUse);
  // The passwords are on record before any server hears of them.
  const storing = store(observation, passwords);
  if (storing.length > 0) return { actions: storing };

  const isWhole = pods.filter(({ isRunning }) => isRunning).length === reachable.length;
  const overlapMs = (spec.auth?.overlapSeconds ?? 0) * 1000;
  const servers = reachable.map((pod) => ({ pod, ...pod.server }));
  const step = nextAuthStep(passwords, servers, { isWhole, overlapMs, nowMs });
  switch (step.do) {
    case "nothing":
      return { actions: [] };
    case "wait":
      return { actions: [], overlapEndsMs: step.untilMs };
    case "noteShared":
      return { actions: store(observation, { ...passwords, sharedMs: nowMs }) };
    default:
      return { actions: step.on.map(({ pod }) => onServer({ do: step.do, pod, password })) };
  }
}

function store(observation: Observation, passwords: Passwords): Action[] {
  const { redkey, spec } = observation;
  const { secret } = observation.objects;
  const { annotations, data } = secretParts(passwords);
  const base = metadataOf(redkey, spec, authSecretName(redkey.metadata.name));
  const marks = { labels: base.labels, annotations: { ...base.annotations, ...annotations } };
  // The hash tells when a label has been taken away. It leaves the data out, which would let a password be guessed.
  const metadata = { ...base, annotations: { ...marks.annotations, [hashAnnotation]: hashJson(marks, 16) } };
  const manifest = { apiVersion: "v1", kind: "Secret", metadata, data };
  const isAsWanted = sameJson(secret?.data, data) && covers(secret?.metadata as unknown as Json, metadata);
  return isAsWanted || isAsApplied(observation, "secret", manifest)
    ? []
    : [{ do: "apply", key: "secret", manifest, live: secret }];
}
