/** The command line's entry to this module. Each function loads its code on first use. */

import type { Labels } from "../../formats/selector.ts";
import type { Client } from "../../kube/client/client.ts";
import { keyOf } from "../../kube/objects/object.ts";
import type { RbacRule } from "../../kube/rbac/access-review.ts";
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Patch } from "./api/kind.ts";
import { injectRules } from "./api/rbac.ts";
import type { RolePlanner } from "./commands/least-roles.ts";
import { isPatch, type Manifest, patchesIn, requirePatchesIn } from "./commands/manifests.ts";
import type { Finding } from "./preview/findings.ts";
import type { RenderResult } from "./preview/render.ts";
import { patchHealth } from "./status/health.ts";

export { patchKind } from "./api/crd.ts";

export const healthSources: readonly HealthSource[] = [healthSource(Patch, patchHealth)];

/** Applies the Patches and inject annotations among `manifests` to the other objects, with no cluster. */
export async function renderPatches(manifests: readonly Manifest[], namespace: string): Promise<RenderResult> {
  const { renderOffline } = await import("./preview/render.ts");
  const others = manifests.filter((manifest) => !isPatch(manifest)).map(({ object }) => object);
  return renderOffline(patchesIn(manifests, namespace), others, namespace);
}

export interface DiffOptions {
  readonly namespace: string;
  /** A Patch in the cluster. Without it, the Patches are taken from `manifests`. */
  readonly name: string | undefined;
  readonly manifests: readonly Manifest[];
  readonly showSecrets: boolean;
}

/** What the controller would write for each Patch, as text. */
export async function* diffPatches(
  client: Client,
  { namespace, name, manifests, showSecrets }: DiffOptions,
): AsyncGenerator<{ type: Finding["type"]; text: string }> {
  const { findChanges } = await import("./preview/diff.ts");
  const { describeFinding } = await import("./preview/findings.ts");
  const live = name === undefined ? undefined : await client.get(Patch, { namespace, name });
  if (name !== undefined && live === undefined) throw new Error(`there is no Patch ${namespace}/${name}`);
  for (const patch of live ? [live] : requirePatchesIn(manifests, namespace)) {
    for await (const finding of findChanges(patch, client))
      yield { type: finding.type, text: describeFinding(finding, `Patch ${keyOf(patch.metadata)}`, showSecrets) };
  }
}

/** Prepares to work out the least roles that the Patches among `manifests` need. It rejects if one is malformed. */
export async function planRoles(manifests: readonly Manifest[]): Promise<RolePlanner> {
  return (await import("./commands/least-roles.ts")).rolePlanner(manifests);
}

/** For `keelson doctor`: annotations that make the inject webhook select an object, and that change nothing. */
export async function injectProbeAnnotations(): Promise<Labels> {
  return { [(await import("./inject/inject.ts")).patchAnnotation]: "{}" };
}

/** For `keelson doctor`: the cluster-wide RBAC rules that the inject webhook needs. */
export function injectClusterRules(hasLookupAccount: boolean): readonly RbacRule[] {
  return hasLookupAccount ? injectRules : [];
}
