/** Generated manifests, read by Keelson and by the real kubectl. KEELSON_ROUNDS gives more, and KEELSON_SEED others. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { canonicalJson, type Json, parseJson } from "../../src/formats/json.ts";
import { parseManifests } from "../../src/formats/yaml/manifests.ts";
import { draw, kubectlRead, seed } from "../support/formats/kubectl-oracle.ts";
import { manifestFields, manifestFiles } from "../support/formats/yaml-inputs.ts";

const filesPerRound = 400;
const rounds = Array.from({ length: Number(process.env.KEELSON_ROUNDS ?? 1) }, (_, round) => round);

/** Keelson refuses these on purpose, although kubectl may report no error. docs/inputs.md lists them. */
const deliberateRefusal = /duplicate key|after the end of the document|LF or CRLF|byte-order mark|directive/;

/** kubectl misses a null or a map as a key if a duplicate key replaces the value that holds it. That is rare. */
const badKey = /a key must be|no value can start/;
const maxBadKeysPerRound = 2;

/** The objects of each text, by its index, which they carry as `file-N`. A text that kubectl refuses is absent. */
async function readWithKubectl(texts: readonly string[]): Promise<Map<number, Json[]>> {
  const folder = mkdtempSync(join(tmpdir(), "keelson-yaml-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [index, text] of texts.entries()) writeFileSync(join(folder, `f${index}.yaml`), text);
  const { stdout, stderr } = await kubectlRead(folder);
  const objects = new Map(texts.map((_, index) => [index, []]));
  for (const printed of stdout.match(/^\{\n.*?\n\}$/gms) ?? [])
    objects.get(Number(/file-(\d+)/.exec(printed)?.[1]))?.push(parseJson(printed));
  for (const [, index] of stderr.matchAll(/\bf(\d+)\.yaml/g)) objects.delete(Number(index));
  return objects;
}

function readWithKeelson(text: string): { objects?: Json[]; error?: string } {
  try {
    return { objects: parseManifests(text, "f").map(({ object }) => object) };
  } catch (error) {
    return { error: error.message };
  }
}

const generators = [
  ...Object.entries(manifestFields).map(([name, fields]) => [
    name,
    fields.map((text) => `apiVersion: a/v1\nkind: A\nfile: FILE\n${text}`),
  ]),
  ["separators, directives and line ends", manifestFiles({ apiVersion: "a/v1", kind: "A", file: "FILE" })],
];

test.for(generators.flatMap(([name, files]) => rounds.map((round) => [name, round, files])))(
  "%s, round %i: the same objects as kubectl, or a refusal",
  async ([, round, files]) => {
    const texts = draw(files, filesPerRound, round).map((text, index) => text.replaceAll("FILE", `file-${index}`));
    const theirs = await readWithKubectl(texts);
    let readByBoth = 0;

    const differences = texts.flatMap((text, index) => {
      const { objects, error } = readWithKeelson(text);
      if (objects && theirs.has(index)) readByBoth += 1;
      const [keelson, kubectl] = [canonicalJson(objects), canonicalJson(theirs.get(index))];
      return keelson === kubectl || deliberateRefusal.test(error ?? "") ? [] : [{ text, keelson, error, kubectl }];
    });
    const excused = differences.filter(({ error }) => badKey.test(error ?? "")).slice(0, maxBadKeysPerRound);
    const unexplained = differences.filter((one) => !excused.includes(one));

    expect(unexplained.slice(0, 3), `${unexplained.length} differ with KEELSON_SEED=${seed}`).toEqual([]);
    expect(readByBoth).toBeGreaterThan(filesPerRound / 5);
  },
);
