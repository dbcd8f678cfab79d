/** Brings the stored passwords, and then every server that answers, to the wanted one. */
import { hashJson } from "../../../../formats/hash.ts";
import { covers, type Json, sameJson } from "../../../../formats/json.ts";
import { authSecretName, hashAnnotation } from "../../api/names.ts";
import { type Passwords, secretParts, storedPasswords } from "../../manifests/auth-secret.ts";
import { metadataOf } from "../../manifests/manifests.ts";
import type { Observed } from "../../observe/observed.ts";
import { type Action, type Decision, serverAction } from "../common/decision.ts";
import { isAsLastApplied } from "../kubernetes/apply.ts";
import { nextAuthStep, withPassword } from "./password-rotation.ts";

export function decideAuth(observed: Observed): Pick<Decision, "actions" | "overlapEndsMs"> {
  const { spec, objects, pods, reachable, nowMs } = observed;
  const password = observed.password as string | undefined;
  const inUse = new Set(reachable.map(({ server }) => server.password));
  const passwords = withPassword(storedPasswords(objects), password, inUse);
  // The passwords are saved in the Secret before any server is changed.
  const storing = writeAuthSecret(observed, passwords);
  if (storing.length > 0) return { actions: storing };

  const allReachable = pods.filter(({ isRunning }) => isRunning).length === reachable.length;
  const overlapMs = (spec.auth?.overlapSeconds ?? 0) * 1000;
  const servers = reachable.map((pod) => ({ pod, ...pod.server }));
  const step = nextAuthStep(passwords, servers, { allReachable, overlapMs, nowMs });
  switch (step.do) {
    case "nothing":
      return { actions: [] };
    case "wait":
      return { actions: [], overlapEndsMs: step.untilMs };
    case "noteShared":
      return { actions: writeAuthSecret(observed, { ...passwords, sharedMs: nowMs }) };
    default:
      return { actions: step.on.map(({ pod }) => serverAction({ do: step.do, pod, password })) };
  }
}

function writeAuthSecret(observed: Observed, passwords: Passwords): Action[] {
  const { redkey, spec } = observed;
  const { secret } = observed.objects;
  const { annotations, data } = secretParts(passwords);
  const base = metadataOf(redkey, spec, authSecretName(redkey.metadata.name));
  const ownMetadata = { labels: base.labels, annotations: { ...base.annotations, ...annotations } };
  // The hash reveals a removed label. It leaves the data out, so that no password can be guessed from it.
  const metadata = {
    ...base,
    annotations: { ...ownMetadata.annotations, [hashAnnotation]: hashJson(ownMetadata, 16) },
  };
  const manifest = { apiVersion: "v1", kind: "Secret", metadata, data };
  const isAsWanted = sameJson(secret?.data, data) && covers(secret?.metadata as unknown as Json, metadata);
  return isAsWanted || isAsLastApplied(observed, "secret", manifest)
    ? []
    : [{ do: "apply", key: "secret", manifest, live: secret }];
}
