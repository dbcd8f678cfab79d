/** Runs the real kubectl with no cluster, and draws the generated inputs that it is compared on. */
import fc from "fast-check";
import { type JsonObject, stringifyJson } from "../../../src/formats/json.ts";
import { attempt, type Result } from "../../../tools/common/shell.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";

const kubectl = await program(packages.kubectl);

export const seed = Number(process.env.KEELSON_SEED ?? 1);

/** Each `round` gives other values; the same seed and round give the same ones. */
export function draw<T>(arbitrary: fc.Arbitrary<T>, count: number, round = 0): T[] {
  return fc.sample(fc.noBias(arbitrary), { numRuns: count, seed: seed * 1000 + round });
}

/** One `kubectl patch --local` over many objects. It prints those that succeed and carries on past the others. */
export function kubectlPatch(objects: readonly JsonObject[], args: readonly string[]): Promise<Result> {
  const input = objects.map(stringifyJson).join("\n");
  return attempt(kubectl, ["patch", "--local", "--filename=-", ...args], { input, env: { KUBECONFIG: "/dev/null" } });
}

/** Prints each object in the files of `folder` as JSON, and names on stderr each file that kubectl cannot read. */
export function kubectlRead(folder: string): Promise<Result> {
  const args = ["patch", "--local", `--filename=${folder}`, "--type=merge", "--patch={}", "--output=json"];
  return attempt(kubectl, args, { env: { KUBECONFIG: "/dev/null" } });
}
