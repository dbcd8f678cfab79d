import { graphOperators } from "../../modules/pipelines/commands.ts";
import { printText } from "../common/print.ts";
import { readInput } from "./input.ts";

export async function graph(paths: readonly string[], format: "mermaid" | "dot"): Promise<void> {
  printText(await graphOperators(await readInput(paths), format));
}
