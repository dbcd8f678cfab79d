import { explainOperators } from "../../modules/pipelines/commands.ts";
import { printText } from "../common/print.ts";
import { readInput } from "./input.ts";

export async function explain(paths: readonly string[]): Promise<void> {
  printText(await explainOperators(await readInput(paths)));
}
