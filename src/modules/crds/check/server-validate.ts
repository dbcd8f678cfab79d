/** Has the API server validate what Keelson cannot, by dry runs against a temporary copy of the CRD. */

import { randomBytes } from "node:crypto";
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { inParallel } from "../../../kube/async/parallel.ts";
import type { Client } from "../../../kube/client/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { Crd, resourceOf, schemaOf, versionOf } from "../api/crd.ts";
import { type CelRule, mapChildSchemas, type Schema } from "../api/schema.ts";
import type { UndecidedEffect } from "../impact/grade.ts";
import { awaitEstablished } from "../observe/crds.ts";
import { isTransition, withoutOldSelf } from "../schema/cel/tokens.ts";
import { failingWritesOf } from "../schema/ratcheting.ts";

const copyLabel = "keelson.dev/crd-check";
const maxAgeMs = 3_600_000;

/** The effects that the API server finds invalid, and those that it cannot decide either. The rest are valid. */
export async function validateOnServer(
  client: Client,
  next: Crd,
  undecided: readonly UndecidedEffect[],
): Promise<{ invalid: UndecidedEffect[]; remaining: UndecidedEffect[] }> {
  const ruleOf = ({ finding }: UndecidedEffect): CelRule | undefined => finding.probe?.cel?.rule;
  const isDecidable = (effect: UndecidedEffect): boolean => {
    const rule = ruleOf(effect);
    return !(rule?.optionalOldSelf && isTransition(rule));
  };
  const answer = { invalid: [] as UndecidedEffect[], remaining: undecided.filter((effect) => !isDecidable(effect)) };
  const byObject = new Map<JsonObject | undefined, UndecidedEffect[]>();
  for (const effect of undecided.filter(isDecidable))
    byObject.set(effect.object, [...(byObject.get(effect.object) ?? []), effect]);
  if (byObject.size === 0) return answer;

  await deleteOldCopies(client);
  const tags = new Map<CelRule | undefined, string>(
    [...new Set(undecided.filter(isDecidable).flatMap((effect) => ruleOf(effect) ?? []))].map((rule, index) => [
      rule,
      `keelson-rule-${index}-fails`,
    ]),
  );
  const copy = await client.create(Crd, copyOf(next, tags));
  try {
    await awaitEstablished(client, copy.metadata, 60_000);
    await inParallel([...byObject.values()], async (own) => {
      const causes = await refusalOf(client, copy, own[0] as UndecidedEffect);
      for (const effect of own) {
        const verdict = verdictOn(effect, tags.get(ruleOf(effect)), causes);
        if (verdict === "error") answer.invalid.push(asRuleError(effect, next));
        else if (verdict !== "fine") answer[verdict].push(effect);
      }
    });
    return answer;
  } finally {
    await client.delete(Crd, copy.metadata);
  }
}

/** Deletes the copies that killed runs have left. */
async function deleteOldCopies(client: Client): Promise<void> {
  const copies = await client.list(Crd, {
    labelSelector: { matchLabels: { [copyLabel]: "true" } },
    metadataOnly: true,
  });
  for (const { metadata } of copies) {
    const isOld = Date.now() - Date.parse(metadata.creationTimestamp) > maxAgeMs;
    if (isOld && metadata.name.endsWith(".check.keelson.dev"))
      await client.delete(Crd, metadata, { preconditions: { uid: metadata.uid } });
  }
}

/**
 * The copy has only the undecided rules, each with a message that identifies it. A create skips rules that use
 * `oldSelf`, so those are rewritten to compare the value with itself, as in an update that does not change it.
 */
function copyOf({ spec }: Crd, tags: ReadonlyMap<CelRule | undefined, string>): Crd {
  const group = `${randomBytes(6).toString("hex")}.check.keelson.dev`;
  const tagged = (schema: Schema): Schema => ({
    ...schema,
    ...mapChildSchemas(schema, tagged),
    "x-kubernetes-validations": schema["x-kubernetes-validations"]?.flatMap((rule) =>
      tags.has(rule) ? [{ rule: withoutOldSelf(rule), message: tags.get(rule) }] : [],
    ),
  });
  const { kind, plural } = spec.names;
  const versions = spec.versions.map((version) => ({
    name: version.name,
    served: true,
    storage: version.storage,
    schema: { openAPIV3Schema: tagged(schemaOf(version)) },
  }));
  // The copy is cluster-scoped, so that no quota, policy or terminating namespace affects the answer.
  return {
    metadata: { name: `${plural}.${group}`, labels: { [copyLabel]: "true" } },
    spec: { group, scope: "Cluster", names: { kind, plural }, versions },
  };
}

async function refusalOf(
  client: Client,
  copy: Crd,
  { object, ref, version }: UndecidedEffect,
): Promise<readonly JsonObject[]> {
  try {
    await client.create(resourceOf(copy, version), { ...object, metadata: { name: ref.name } } as KubeObject, {
      dryRun: true,
    });
    return [];
  } catch (error) {
    if (!hasCode(error, 422) || error.causes.length === 0) throw error;
    return error.causes.filter(isJsonObject);
  }
}

/** A rule that fails to evaluate, as when it reads an absent field, blocks more writes than one that is false. */
function asRuleError(effect: UndecidedEffect, next: Crd): UndecidedEffect {
  const { finding, path, version, object = {} } = effect;
  const rule = finding.probe?.cel?.rule;
  const kinds =
    rule && isTransition(rule) ? (["rule-on-update"] as const) : (["rule-on-update", "rule-on-create"] as const);
  const hasStatus = versionOf(next, version)?.subresources?.status !== undefined;
  const errors = kinds.map((kind) => ({ kind, path }));
  return { ...effect, within: undefined, ...failingWritesOf(errors, object, { next: {}, hasStatus }, {}) };
}

function verdictOn(
  { path }: UndecidedEffect,
  tag: string | undefined,
  causes: readonly JsonObject[],
): "fine" | "invalid" | "error" | "remaining" {
  // The server spells a map's key in two ways, and the root in two more.
  const plain = (field: unknown): string =>
    `${field ?? ""}.`
      .replace(/^<nil>/, "")
      .replace(/[[\].]+/g, ".")
      .replace(/^\./, "");
  const here = plain(path.join("."));
  const messages = causes.map(({ field, message }) => ({ at: plain(field), text: String(message) }));
  if (tag !== undefined) {
    const failure = messages.find(({ at, text }) => at === here && text.includes(tag));
    if (failure) return failure.text.includes(`rule: ${tag}`) ? "error" : "invalid";
    // Some other faults keep the server from running any rule.
    return messages.some(({ text }) => /not checked|cost budget|cost exceeds/.test(text)) ? "remaining" : "fine";
  }
  const others = messages.filter(({ text }) => !/keelson-rule-|not checked/.test(text));
  if (others.some(({ at }) => at.startsWith(here))) return "invalid";
  return others.some(({ at }) => at === "") ? "remaining" : "fine";
}
