import { type PipelineInput, parseInput } from "../../modules/pipelines/commands.ts";
import { readSources } from "../input/files.ts";

export async function readInput(paths: readonly string[]): Promise<PipelineInput> {
  if (paths.length === 0) throw new Error("name a file with an Operator in it");
  return parseInput(await readSources(paths, { otherKeys: ["steps", "controllers"] }));
}
