/** Issues the certificates of `tls: {}`, and writes their Secrets. */

import type { Labels } from "../../../formats/selector.ts";
import { secretDataOf } from "../../../kube/objects/secret-data.ts";
import { applyRotationStep, defaultLifetimes, keyringParts } from "../../../runtime/certificates/keyring.ts";
import type { Keyring } from "../../../runtime/certificates/rotation.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import type { Issue } from "../decide/common/decision.ts";
import { withAnnotations } from "../decide/kubernetes/apply.ts";
import type { ActionHistory } from "../observe/observed.ts";
import { applyObject } from "./kubernetes-writes.ts";

export async function issue(action: Issue, context: ReconcileContext, history: ActionHistory): Promise<void> {
  const { key, step, keyring, hosts, metadata, live, nowMs } = action;
  const { annotations = {}, ...fields } =
    step === "issueClient"
      ? await clientParts(keyring, nowMs)
      : keyringParts(await applyRotationStep(step, keyring, hosts, nowMs, defaultLifetimes));
  const manifest = withAnnotations({ apiVersion: "v1", kind: "Secret", metadata, ...fields }, annotations);
  await applyObject({ do: "apply", key, manifest, live }, context, history);
}

async function clientParts(
  { authority, bundle }: Keyring,
  nowMs: number,
): Promise<{ annotations?: Labels; type: string; data: Labels }> {
  if (authority === undefined) throw new Error("there is no authority to sign a client's certificate");
  const { issueLeaf } = await import("../../../runtime/certificates/issue.ts");
  const validity = { nowMs, lifetimeMs: defaultLifetimes.leafMs };
  const { cert, key } = await issueLeaf(authority, { user: "client", group: "clients" }, validity);
  return { type: "kubernetes.io/tls", data: secretDataOf({ "ca.crt": bundle, "tls.crt": cert, "tls.key": key }) };
}
