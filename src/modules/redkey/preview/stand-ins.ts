/** What stands for a Redkey's passwords and certificate in a preview, which has no need to know them. */

import type { Labels } from "../../../formats/selector.ts";
import type { Secret } from "../../../kube/objects/kinds.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import type { Redkey } from "../api/kind.ts";
import { authSuffix, tlsSuffix } from "../api/names.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { secretParts } from "../manifests/auth-secret.ts";
import { namesToIssue } from "../manifests/host-names.ts";
import { metadataOf } from "../manifests/manifests.ts";
import { generatedPrefix } from "../manifests/spare-secret.ts";
import { type Certificate, tlsSecretParts } from "../manifests/tls-secret.ts";
import type { Objects, Snapshot } from "../observe/observed.ts";
import type { AclUser } from "../redis-conf/users.ts";

type Inputs = Pick<Snapshot, "password" | "users" | "certificate" | "freshPeer">;

const peer = { cert: "", key: "", authority: "" };

/** A Secret's name stands for what is in it. */
export function standInsFor(redkey: ObjectRef, spec: RevisionSpec): Inputs & { readonly password: string | undefined } {
  return {
    password: spec.auth?.secret || (spec.externalAccess && generatedPrefix),
    users: usersOf(spec),
    certificate: certificateOf(redkey, spec),
    freshPeer: peer,
  };
}

function usersOf({ users = [] }: RevisionSpec): AclUser[] {
  return users.map(({ name, rules, passwordSecret }) => ({ name, rules, hashes: [passwordSecret] }));
}

function certificateOf(redkey: ObjectRef, spec: RevisionSpec): Certificate | undefined {
  const source = spec.tls?.secretName ?? "";
  const names = namesToIssue(redkey, spec);
  return (
    spec.tls && {
      cert: source,
      key: "",
      authorities: [source],
      names,
      notBeforeMs: 0,
      notAfterMs: 0,
      fingerprint: source,
    }
  );
}

/** The Secrets that Keelson has written for a spec that it has applied. */
export function storedSecretsFor(
  redkey: Redkey,
  applied: RevisionSpec | undefined,
): Pick<Objects, "secret" | "tlsSecret"> {
  if (applied === undefined) return {};
  const secretOf = (suffix: string, { annotations, data }: { annotations: Labels; data: Labels }): Secret => {
    const metadata = { ...metadataOf(redkey, applied, `${redkey.metadata.name}${suffix}`), annotations };
    return { apiVersion: "v1", kind: "Secret", metadata, data } as unknown as Secret;
  };
  const { password } = standInsFor(redkey.metadata, applied);
  const certificate = certificateOf(redkey.metadata, applied);
  const demandsClientCertificates = applied.tls?.clientCertificates === true;
  const settled = {
    peer,
    earlier: [],
    isOn: true,
    demandsClientCertificates,
    isSwitching: false,
    isAddingAuthority: false,
  };
  return {
    secret: secretOf(authSuffix, secretParts({ current: password, earlier: [] }, usersOf(applied))),
    ...(certificate && { tlsSecret: secretOf(tlsSuffix, tlsSecretParts({ ...certificate, ...settled })) }),
  };
}
