import { expect, test } from "vitest";
import { canonicalJson, parseJson, stringifyJson } from "../../src/formats/json.ts";
import { JsonPathError, parseJsonPath } from "../../src/formats/jsonpath/path.ts";
import { orderedPath, searchable, unorderedPath } from "../support/formats/jsonpath-inputs.ts";
import { draw, kubectlPatch, seed } from "../support/formats/kubectl-oracle.ts";

/** By object name; an object that kubectl fails on has no entry. */
async function kubectlMatches(objects, path) {
  const output = `--output=jsonpath-as-json={.metadata.name}{${path}}`;
  const { stdout } = await kubectlPatch(objects, ["--type=merge", "--patch={}", output]);
  const lists = parseJson(`[${stdout.trim().replaceAll("]\n[", "],[")}]`);
  return new Map(lists.flatMap((list, index) => (index % 2 === 0 ? [[list[0], lists[index + 1]]] : [])));
}

test.each([
  ["in order", 60, orderedPath, (matches) => matches.map(canonicalJson)],
  ["in any order, where kubectl walks a map", 10, unorderedPath, (matches) => matches.map(canonicalJson).sort()],
])("paths match what kubectl matches, %s", async (_, paths, anyPath, normalize) => {
  let matched = 0;
  for (const [round, path] of draw(anyPath, paths).entries()) {
    const objects = draw(searchable, 20, round + 1).map((data, index) => ({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: `n${index}` },
      data,
    }));
    const answers = await kubectlMatches(objects, path);
    for (const object of objects) {
      const theirs = answers.get(object.metadata.name);
      const context = `KEELSON_SEED=${seed} ${path} on ${stringifyJson(object.data)}`;
      let ours: unknown;
      try {
        ours = parseJsonPath(path).matches(object);
      } catch (error) {
        if (!(error instanceof JsonPathError)) throw error;
      }
      if (ours === undefined) expect(theirs, context).toBeUndefined();
      // An index out of range is an error to kubectl, and no match to us.
      else expect(normalize(ours), context).toEqual(normalize(theirs ?? []));
      if (theirs?.length > 0) matched += 1;
    }
  }
  expect(matched, `KEELSON_SEED=${seed}`).toBeGreaterThan(paths);
});
