import { randomUUID } from "node:crypto";
import { timestamp } from "../../../formats/time.ts";
import { ConfigMap, Namespace, ServiceAccount } from "../../../kube/objects/kinds.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import type { StoredObject } from "../../overlay/objects.ts";
import type { Ledger } from "../ledger.ts";

const rootCertificate = "kube-root-ca.crt";

/** Kubernetes gives each new namespace a ServiceAccount, and a ConfigMap whose content is not known here. */
export function addNamespaceContents(ledger: Ledger): void {
  for (const { before, after, last: cause } of ledger.changesOf(Namespace)) {
    if (before !== undefined || after === undefined) continue;
    const ref = { namespace: after.metadata.name, name: "default" };
    const metadata = {
      ...ref,
      uid: randomUUID(),
      resourceVersion: "planned",
      creationTimestamp: timestamp(Date.now()),
    };
    const submitted = { apiVersion: "v1", kind: ServiceAccount.kind, metadata: ref };
    const object = { ...submitted, metadata } as StoredObject;
    const entry = { resource: ServiceAccount, ref, live: undefined, object, submitted };
    ledger.commit(entry, { cause, because: "by Kubernetes", isQuiet: true });
    ledger.unforeseen.push({
      kind: ConfigMap.kind,
      namespace: ref.namespace,
      namePrefix: rootCertificate,
      labels: {},
      cause,
    });
  }
}

/** Whether Kubernetes would make the object again by itself, so that nothing is lost with it. */
export function isMadeByKubernetes({ kind, metadata: { name, ownerReferences } }: KubeObject): boolean {
  if (ownerReferences?.length) return true;
  const names: Readonly<Record<string, string>> = { ServiceAccount: "default", ConfigMap: rootCertificate };
  return names[kind] === name || kind === "Endpoints" || kind === "Lease";
}
