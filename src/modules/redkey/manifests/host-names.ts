/** The DNS names of a Redkey, and which of them a certificate covers. */

import type { ObjectRef } from "../../../kube/objects/object.ts";
import { isSharded } from "../api/features.ts";
import { readSuffix } from "../api/names.ts";
import type { RevisionSpec } from "../api/schema.ts";

/** The forms of a Service's name that resolve in any cluster, whatever its domain. The most widely resolved is first. */
function shortNames({ name, namespace }: ObjectRef): string[] {
  return [`${name}.${namespace}.svc`, `${name}.${namespace}`, name];
}

/** The names for a certificate that Keelson issues. */
export function namesToIssue(ref: ObjectRef, spec: RevisionSpec): string[] {
  const formsOf = (name: string): string[] => [
    ...shortNames({ ...ref, name }),
    `${name}.${ref.namespace}.svc.cluster.local`,
  ];
  const ofService = formsOf(ref.name);
  const ofPods = ofService.filter((name) => name.includes(".")).map((name) => `*.${name}`);
  return [...ofService, ...(isSharded(spec) ? ofPods : formsOf(`${ref.name}${readSuffix}`))];
}

/** `names` are a certificate's. */
export function coversHost(names: readonly string[], host: string): boolean {
  const [, ...parent] = host.toLowerCase().split(".");
  // OpenSSL lets a wildcard stand for one label, and only before two more.
  return names.includes(host.toLowerCase()) || (parent.length > 1 && names.includes(`*.${parent.join(".")}`));
}

/** A name of the Service that `names` covers or, with `pod`, a name of that pod under the Service. */
export function coveredName(names: readonly string[], ref: ObjectRef, pod?: string): string | undefined {
  const [serviceName = "", ...shorter] = shortNames(ref);
  const inDomains = names.flatMap((name) => /\.svc(\..+)$/.exec(name)?.[1] ?? []).map((domain) => serviceName + domain);
  return [serviceName, ...inDomains, ...shorter]
    .map((name) => (pod === undefined ? name : `${pod}.${name}`))
    .find((host) => coversHost(names, host));
}
