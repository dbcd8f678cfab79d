/** What `keelson doctor` needs in order to check Keelson's own CRDs and the guard's webhook. */
import type { JsonObject } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import type { Client } from "../../../kube/client/client.ts";
import { Crd, crdIn } from "../api/crd.ts";
import { diffCrd } from "../diff/diff.ts";
import { crdNamesIn } from "../observe/crds.ts";

type InstalledCrd = { readonly name: string } & (
  | { readonly state: "absent" | "deleting" | "not-established" }
  /** `missing` names the expected fields and versions that the installed CRD does not have. */
  | { readonly state: "established"; readonly missing: readonly string[] }
);

/** Compares the cluster's CRD with the expected one. `source` names the latter in errors. */
export async function inspectInstalledCrd(client: Client, manifest: JsonObject, source: string): Promise<InstalledCrd> {
  const expected = crdIn(manifest, source);
  const { name } = expected.metadata;
  const live = await client.get(Crd, { name });
  if (live === undefined) return { name, state: "absent" };
  if (live.metadata.deletionTimestamp !== undefined) return { name, state: "deleting" };
  if (!live.status?.conditions?.some(({ type, status }) => type === "Established" && status === "True"))
    return { name, state: "not-established" };
  const losses = diffCrd(expected, live).filter(
    ({ severity, rule }) => severity === "loss" || rule === "version-removed",
  );
  return {
    name,
    state: "established",
    missing: [...new Set(losses.map(({ path, version }) => path || version || ""))],
  };
}

/**
 * Resolves to a function that sends the guard a dry run, if some CRD is in one of `groups`. The guard is called only for
 * changes to a spec, so the dry run adds a category, which would be harmless even if it were real.
 */
export async function prepareGuardProbe(
  client: Client,
  groups: readonly string[],
  annotations: Labels,
): Promise<(() => Promise<unknown>) | undefined> {
  const [name] = await crdNamesIn(client, groups);
  const crd = name === undefined ? undefined : await client.get(Crd, { name });
  if (crd === undefined) return undefined;
  const categories = [...(crd.spec.names.categories ?? []), "keelson-probe"];
  const change = { metadata: { annotations }, spec: { names: { categories } } };
  return () => client.patch(Crd, crd.metadata, "merge", change, { dryRun: true });
}
