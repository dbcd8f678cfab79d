import { parseArgs } from "node:util";
import { inRepository } from "../common/paths.ts";
import { script } from "../common/script.ts";
import { generateWithTemporaryCluster } from "../generate/outputs.ts";
import { lastRelease, releaseProblems } from "./guard.ts";

await script(async (signal) => {
  const { tag } = parseArgs({ options: { tag: { type: "string" } } }).values;
  const root = inRepository(".");
  const last = await lastRelease(root, tag);
  const found = await releaseProblems({ root, tag, generated: await generateWithTemporaryCluster(signal) });
  if (found.length > 0) process.exitCode = 1;
  const compared = last === undefined ? "There is no earlier release to compare with." : `It may follow ${last}.`;
  console.log(
    found.length > 0 ? found.join("\n") : `The versions agree and the generated files are current. ${compared}`,
  );
});
