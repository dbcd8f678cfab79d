import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../src/formats/json.ts";
import { builtInSchema } from "../../src/formats/patch/built-in.ts";
import { PatchError } from "../../src/formats/patch/errors.ts";
import { applyJsonPatch } from "../../src/formats/patch/json-patch.ts";
import { applyMergePatch } from "../../src/formats/patch/merge-patch.ts";
import { applyStrategicPatch } from "../../src/formats/patch/strategic/apply.ts";
import { draw, kubectlPatch, seed } from "../support/formats/kubectl-oracle.ts";
import { anyObject, jsonPatch, patchableObject, podParts, podPatch } from "../support/formats/patch-inputs.ts";

const pod = { apiVersion: "v1", kind: "Pod" };
const inData = (data) => ({ data });
const strategic = (object, patch) => applyStrategicPatch(object, patch, builtInSchema(pod));

function unlessRefused(apply) {
  try {
    return apply();
  } catch (error) {
    if (error instanceof PatchError) return "refused";
    throw error;
  }
}

test.each([
  ["strategic", 50, podParts, podPatch, strategic],
  ["json", 30, patchableObject.map(inData), jsonPatch("/data"), applyJsonPatch],
  ["merge", 10, anyObject.map(inData), anyObject.map(inData), applyMergePatch],
])("%s patches give what kubectl gives", async (type, patches, bodies, anyPatch, apply) => {
  let applied = 0;
  for (const [round, patch] of draw(anyPatch, patches).entries()) {
    const objects = draw(bodies, 20, round + 1).map((body, index) => ({
      ...pod,
      ...body,
      metadata: { ...body.metadata, name: `n${index}` },
    }));
    const args = [`--type=${type}`, `--patch=${stringifyJson(patch)}`, '--output=jsonpath={@}{"\\n"}'];
    const { stdout, stderr } = await kubectlPatch(objects, args);
    const results = stdout.split("\n").filter(Boolean).map(parseJson);
    // A crash, as on a path through a null that the same patch wrote, leaves the later objects unanswered.
    const answered = /^panic:/m.test(stderr)
      ? objects.slice(0, Number(results.at(-1)?.metadata.name.slice(1) ?? -1) + 1)
      : objects;
    for (const object of answered) {
      const theirs = results.find(({ metadata }) => metadata.name === object.metadata.name) ?? "refused";
      const ours = unlessRefused(() => parseJson(stringifyJson(apply(object, patch))));
      expect(ours, `KEELSON_SEED=${seed} ${stringifyJson({ object, patch })}`).toEqual(theirs);
    }
    applied += results.length;
  }
  expect(applied, `KEELSON_SEED=${seed}`).toBeGreaterThan(patches / 2);
});
