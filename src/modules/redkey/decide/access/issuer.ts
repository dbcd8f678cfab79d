/** Decides when Keelson issues or renews the certificates of `tls: {}`. */

import { secretText } from "../../../../kube/objects/secret-data.ts";
import { keyringOf } from "../../../../runtime/certificates/keyring.ts";
import { isDue, nextRotationStep, parseCertificate } from "../../../../runtime/certificates/rotation.ts";
import { isSelfIssued } from "../../api/features.ts";
import { checkFormat } from "../../manifests/auth-secret.ts";
import { namesToIssue } from "../../manifests/host-names.ts";
import { metadataOf } from "../../manifests/manifests.ts";
import { storedTlsIn } from "../../manifests/tls-secret.ts";
import { objectKinds } from "../../observe/objects.ts";
import type { Observed } from "../../observe/observed.ts";
import { expectedPodNames } from "../../observe/pod-services.ts";
import { outsideAddressOf } from "../common/addresses.ts";
import type { Issue } from "../common/decision.ts";
import { noUpkeep, type Upkeep } from "../common/upkeep.ts";

/** How long clients are given to trust a new authority before the servers present it. */
const settleMs = 30 * 86_400_000;

export function issuerUpkeep(observed: Observed): Upkeep {
  const { redkey, spec, objects, foreign, certificate, nowMs } = observed;
  if (!isSelfIssued(spec) || foreign.issuerSecret || foreign.clientSecret) return noUpkeep;
  const { issuerSecret, clientSecret } = objects;
  // A preview is given a certificate, and issues none.
  if (issuerSecret === undefined && certificate !== undefined) return noUpkeep;
  checkFormat(issuerSecret);
  const keyring = keyringOf(issuerSecret);
  const outside = expectedPodNames(observed).flatMap((pod) => outsideAddressOf(pod, observed)?.host ?? []);
  const hosts = [...new Set([...namesToIssue(redkey.metadata, spec), ...outside])];
  const issue = (key: "issuerSecret" | "clientSecret", step: Issue["step"]): Upkeep => {
    const metadata = metadataOf(redkey, spec, `${redkey.metadata.name}${objectKinds[key].suffix}`);
    return {
      actions: [{ do: "issue", key, step, keyring, hosts, metadata, live: objects[key], nowMs }],
      pending: { reason: "IssuingCertificate", message: "" },
      dueMs: nowMs + 100,
    };
  };
  const step = nextRotationStep({ keyring, hosts, published: true, nowMs, settleMs });
  if (step !== "keep") return issue("issuerSecret", step);
  const client = parseCertificate(secretText(clientSecret, "tls.crt"));
  const isCurrent = client && !isDue(client, nowMs) && secretText(clientSecret, "ca.crt") === keyring.bundle;
  // The servers must trust an authority before a client presents it.
  const stored = storedTlsIn(objects.tlsSecret);
  const isTrusted = !stored?.isAddingAuthority && stored?.authorities.includes(`${parseCertificate(keyring.bundle)}`);
  return isCurrent || (clientSecret && !isTrusted) ? noUpkeep : issue("clientSecret", "issueClient");
}
