/** Has the API server decide what we could not, on a throwaway copy of the CRD that holds no object. */

import { randomBytes } from "node:crypto";
import { isJsonObject, type JsonObject } from "../../../formats/json.ts";
import { inParallel } from "../../../kube/async/parallel.ts";
import type { Client } from "../../../kube/client/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { Crd, resourceOf, schemaOf, versionOf } from "../api/crd.ts";
import type { CelRule, Schema } from "../api/schema.ts";
import type { Doubt } from "../impact/grade.ts";
import { awaitEstablished } from "../observe/established.ts";
import { isTransition, withoutOldSelf } from "../schema/cel/tokens.ts";
import { failuresOf } from "../schema/ratcheting.ts";

const copyLabel = "keelson.dev/crd-check";
const maxAgeMs = 3_600_000;

/** Sorts the doubts into those that the server finds invalid and those that remain. The rest are fine. */
export async function askServer(
  client: Client,
  next: Crd,
  doubts: readonly Doubt[],
): Promise<{ invalid: Doubt[]; open: Doubt[] }> {
  const ruleOf = ({ finding }: Doubt): CelRule | undefined => finding.probe?.cel?.rule;
  const isAskable = (doubt: Doubt): boolean => {
    const rule = ruleOf(doubt);
    return !(rule?.optionalOldSelf && isTransition(rule));
  };
  const answer = { invalid: [] as Doubt[], open: doubts.filter((doubt) => !isAskable(doubt)) };
  const byObject = new Map<JsonObject | undefined, Doubt[]>();
  for (const doubt of doubts.filter(isAskable))
    byObject.set(doubt.object, [...(byObject.get(doubt.object) ?? []), doubt]);
  if (byObject.size === 0) return answer;

  await sweep(client);
  const tags = new Map<CelRule | undefined, string>(
    [...new Set(doubts.filter(isAskable).flatMap((doubt) => ruleOf(doubt) ?? []))].map((rule, index) => [
      rule,
      `keelson-rule-${index}-fails`,
    ]),
  );
  const copy = await client.create(Crd, copyOf(next, tags));
  try {
    await awaitEstablished(client, copy.metadata, 60_000);
    await inParallel([...byObject.values()], async (own) => {
      const causes = await refusalOf(client, copy, own[0] as Doubt);
      for (const doubt of own) {
        const verdict = verdictOn(doubt, tags.get(ruleOf(doubt)), causes);
        if (verdict === "error") answer.invalid.push(asRuleError(doubt, next));
        else if (verdict !== "fine") answer[verdict].push(doubt);
      }
    });
    return answer;
  } finally {
    await client.delete(Crd, copy.metadata);
  }
}

/** Copies that a killed run has left. */
async function sweep(client: Client): Promise<void> {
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
 * It has only the rules in doubt, each with a message by which its failure is known. A create skips the rules that
 * compare with an old value, so these compare the value with itself, as in a write that leaves it alone.
 */
function copyOf({ spec }: Crd, tags: ReadonlyMap<CelRule | undefined, string>): Crd {
  const group = `${randomBytes(6).toString("hex")}.check.keelson.dev`;
  const tagged = (schema: Schema): Schema => ({
    ...schema,
    properties:
      schema.properties &&
      Object.fromEntries(Object.entries(schema.properties).map(([key, field]) => [key, tagged(field)])),
    items: schema.items && tagged(schema.items),
    additionalProperties: isJsonObject(schema.additionalProperties)
      ? tagged(schema.additionalProperties)
      : schema.additionalProperties,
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
  // Outside any namespace, so that no quota, policy or namespace on its way out has a say.
  return {
    metadata: { name: `${plural}.${group}`, labels: { [copyLabel]: "true" } },
    spec: { group, scope: "Cluster", names: { kind, plural }, versions },
  };
}

async function refusalOf(client: Client, copy: Crd, { object, ref, version }: Doubt): Promise<readonly JsonObject[]> {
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

/** A rule that cannot be evaluated, as when it reads a field that is absent, stops more than one that is false. */
function asRuleError(doubt: Doubt, next: Crd): Doubt {
  const { finding, path, version, object = {} } = doubt;
  const rule = finding.probe?.cel?.rule;
  const kinds =
    rule && isTransition(rule) ? (["rule-on-update"] as const) : (["rule-on-update", "rule-on-create"] as const);
  const hasStatus = versionOf(next, version)?.subresources?.status !== undefined;
  const breaches = kinds.map((kind) => ({ kind, path }));
  return { ...doubt, within: undefined, ...failuresOf(breaches, object, { next: {}, hasStatus }, {}) };
}

function verdictOn(
  { path }: Doubt,
  tag: string | undefined,
  causes: readonly JsonObject[],
): "fine" | "invalid" | "error" | "open" {
  // The server spells a map's key in two ways, and the root in two more.
  const plain = (field: unknown): string =>
    `${field ?? ""}.`
      .replace(/^<nil>/, "")
      .replace(/[[\].]+/g, ".")
      .replace(/^\./, "");
  const here = plain(path.join("."));
  const said = causes.map(({ field, message }) => ({ at: plain(field), text: String(message) }));
  if (tag !== undefined) {
    const failure = said.find(({ at, text }) => at === here && text.includes(tag));
    if (failure) return failure.text.includes(`rule: ${tag}`) ? "error" : "invalid";
    // Some other faults keep the server from running any rule.
    return said.some(({ text }) => /not checked|cost budget|cost exceeds/.test(text)) ? "open" : "fine";
  }
  const others = said.filter(({ text }) => !/keelson-rule-|not checked/.test(text));
  if (others.some(({ at }) => at.startsWith(here))) return "invalid";
  return others.some(({ at }) => at === "") ? "open" : "fine";
}
