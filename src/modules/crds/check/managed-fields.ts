/** Finds the objects whose `managedFields` name a version that an update removes. */
import type { Client } from "../../../kube/client/client.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { change } from "../api/change.ts";
import { type Crd, type LiveCrd, versionOf } from "../api/crd.ts";
import { describeRequestError } from "../api/errors.ts";
import type { AffectedObject, CheckResult, Finding } from "../api/finding.ts";
import { hasStaleEntry, removedVersions } from "../decide/managed-fields.ts";
import { objectRefs } from "../observe/objects.ts";
import { checkStorageRewrite, type LossOptions } from "./storage-losses.ts";

export interface ManagedFieldsOptions extends LossOptions {
  /** The caller repairs the objects, which stores them anew. */
  readonly repairsManagedFields?: boolean;
}

/** Names the objects whose server-side applies would fail once a version is gone. */
export async function checkManagedFields(
  client: Client,
  live: LiveCrd,
  next: Crd,
  options: ManagedFieldsOptions,
): Promise<CheckResult> {
  const versions = removedVersions(live, next);
  const where = { crd: live.metadata.name, version: versions.join(",") };
  const isStale = (object: KubeObject): boolean => hasStaleEntry(object, (name) => !versionOf(next, name));
  const refs = versions.length > 0 ? await objectRefs(client, live, isStale).catch(describeRequestError) : [];
  if (typeof refs === "string") {
    const message = `the objects' managedFields, which may name it, cannot be listed: ${refs}`;
    return { findings: [], unverified: [{ ...where, path: "", rule: "managed-fields-stale", message }] };
  }
  if (refs.length === 0) return { findings: [], unverified: [] };

  const { repairsManagedFields: repairs } = options;
  const message = `goes, but managedFields name it, which would fail every server-side apply; ${
    repairs ? "they are repaired first" : "keelson crd apply repairs them"
  }`;
  const objects = refs.map(
    ({ namespace, name }): AffectedObject => ({
      namespace,
      name,
      path: "metadata.managedFields",
      section: "other",
      effect: "blocked",
      fails: ["apply"],
    }),
  );
  const finding: Finding = {
    ...change("managed-fields-stale", message, { severity: repairs ? "warn" : "error" }),
    ...{ ...where, count: refs.length, objects },
  };
  if (!repairs) return { findings: [finding], unverified: [] };
  const keys = new Set(refs.map(keyOf));
  const { findings, unverified } = await checkStorageRewrite(client, live, options, ({ metadata }) =>
    keys.has(keyOf(metadata)),
  );
  return { findings: [finding, ...findings.filter(({ count }) => count !== 0)], unverified };
}
