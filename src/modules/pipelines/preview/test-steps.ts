/** The steps of a pipeline's test, and how each is checked. */
import * as z from "zod/mini";
import { covers, isJsonObject, type Json, type JsonObject, ownValue, stringifyJson } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import { parseDurationMs } from "../../../formats/time.ts";
import { shapeIssue } from "../../../kube/objects/custom-kind.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Sandbox } from "./sandbox.ts";

const kindOnly = z.looseObject({ apiVersion: z.optional(z.string()), kind: z.string() });
const object = z.extend(kindOnly, { metadata: z.looseObject({ name: z.string(), namespace: z.optional(z.string()) }) });
const changes = { apply: z.optional(z.array(object)), delete: z.optional(z.array(object)) };
const expectation = z.strictObject({
  objects: z.optional(z.array(object)),
  absent: z.optional(z.array(object)),
  counts: z.optional(z.array(z.extend(kindOnly, { count: z.int() }))),
  writes: z.optional(z.int()),
  errors: z.optional(z.array(z.string())),
});
const step = z.strictObject({
  ...changes,
  restart: z.optional(z.strictObject(changes)),
  advance: z.optional(z.string()),
  expect: z.optional(expectation),
});
const stepsSchema = z.object({ steps: z.array(step) });

export type Step = z.infer<typeof step>;

/** Takes the short forms too: one object for a list of them, a list for `expect.objects`, and `restart` with nothing. */
export function parseSteps(written: Json | undefined, origin: string): Step[] {
  const listed = (value: Json | undefined): Json | undefined => (isJsonObject(value) ? [value] : value);
  const withLists = (map: JsonObject): JsonObject => ({ ...map, apply: listed(map.apply), delete: listed(map.delete) });
  const inFull = (one: Json): Json => {
    if (!isJsonObject(one)) return one === "restart" ? { restart: {} } : one;
    const { restart, expect } = one;
    return {
      ...withLists(one),
      restart: restart === true || restart === null ? {} : isJsonObject(restart) ? withLists(restart) : restart,
      expect:
        Array.isArray(expect) || (isJsonObject(expect) && "kind" in expect) ? { objects: listed(expect) } : expect,
    };
  };
  const whole = { steps: Array.isArray(written) ? written.map(inFull) : written };
  const problem = shapeIssue(stepsSchema, whole);
  if (problem !== undefined) throw new Error(`${origin}: ${problem}`);
  return (whole as z.infer<typeof stepsSchema>).steps;
}

/** Resolves to the lines that say how the first failing step differs from what it expects; to none if all pass. */
export async function runSteps(steps: readonly Step[], sandbox: Sandbox): Promise<string[]> {
  let writesBefore = 0;
  const change = async ({ apply = [], delete: deleted = [] }: Pick<Step, "apply" | "delete">): Promise<void> => {
    for (const one of deleted)
      if (!(await sandbox.delete(one as JsonObject))) throw new Error(`there is no ${nameOf(one)} to delete`);
    for (const one of apply) await sandbox.apply(one as JsonObject);
  };
  for (const [index, one] of steps.entries()) {
    try {
      await change(one);
      const { restart, advance } = one;
      if (restart !== undefined) await sandbox.settle().then(() => sandbox.restart(() => change(restart)));
      const durationMs = parseDurationMs(advance ?? "0");
      if (durationMs === undefined) throw new Error("advance must be a duration, such as 5m");
      await sandbox.advance(durationMs);
      if (one.expect === undefined) continue;
      const lines = await differences(one.expect, sandbox, sandbox.cluster.writes - writesBefore);
      if (lines.length > 0) return [`step ${index + 1}:`, ...lines];
      writesBefore = sandbox.cluster.writes;
    } catch (cause) {
      throw new Error(`step ${index + 1}: ${messageOf(cause)}`, { cause });
    }
  }
  return steps.at(-1)?.expect === undefined ? differences({}, sandbox, 0) : [];
}

async function differences(expected: z.infer<typeof expectation>, sandbox: Sandbox, writes: number): Promise<string[]> {
  const lines: string[] = [];
  const namesLike = (one: object): string =>
    sandbox
      .list(one as JsonObject)
      .map(({ metadata }) => keyOf(metadata as unknown as ObjectRef))
      .sort()
      .join(", ") || "none";
  for (const one of expected.objects ?? []) {
    const found = await sandbox.find(one as JsonObject);
    const diff = found && diffOf({ ...one, apiVersion: undefined, kind: undefined } as JsonObject, found, "");
    if (diff === undefined) lines.push(`${nameOf(one)} does not exist; there are: ${namesLike(one)}`);
    else if (diff.length > 0) lines.push(`${nameOf(one)} differs (- expected, + found)`, ...diff);
  }
  for (const one of expected.absent ?? [])
    if (await sandbox.find(one as JsonObject)) lines.push(`${nameOf(one)} exists`);
  for (const one of expected.counts ?? []) {
    const { length } = sandbox.list(one as JsonObject);
    if (length !== one.count) lines.push(`expected ${one.count} of ${one.kind}, found ${length}: ${namesLike(one)}`);
  }
  if (expected.writes !== undefined && expected.writes !== writes)
    lines.push(`expected ${expected.writes} writes, found ${writes}`);

  const { errors: patterns = [] } = expected;
  const errors = sandbox.controllerStates().flatMap((state) => state.errors);
  for (const error of errors)
    if (!patterns.some((pattern) => error.includes(pattern))) lines.push(`unexpected error: ${error}`);
  for (const pattern of patterns)
    if (!errors.some((error) => error.includes(pattern))) lines.push(`no error contains: ${pattern}`);
  return lines;
}

/** Only what is expected is compared, and null expects absence. */
function diffOf(expected: Json, found: Json | undefined, path: string): string[] {
  if (covers(found, expected)) return [];
  if (isJsonObject(expected) && isJsonObject(found)) {
    return Object.entries(expected).flatMap(([key, value]) => {
      const step = /^[\w-]+$/.test(key) ? `${path && "."}${key}` : `[${JSON.stringify(key)}]`;
      return value === undefined ? [] : diffOf(value, ownValue(found, key), path + step);
    });
  }
  return [
    `- ${path}: ${stringifyJson(expected)}`,
    `+ ${path}: ${found === undefined ? "(absent)" : stringifyJson(found)}`,
  ];
}

function nameOf({ kind, metadata }: z.infer<typeof object>): string {
  return `${kind} ${keyOf(metadata)}`;
}
