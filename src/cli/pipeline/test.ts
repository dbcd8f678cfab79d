import { messageOf } from "../../formats/text.ts";
import { countControllers, runTest } from "../../modules/pipelines/commands.ts";
import { printText } from "../common/print.ts";
import { readInput } from "./input.ts";

export async function test(paths: readonly string[]): Promise<void> {
  const input = await readInput(paths);
  if (input.tests.length === 0) {
    const count = await countControllers(input);
    return printText(
      `${count} ${count === 1 ? "controller compiles" : "controllers compile"}; the files hold no steps to run`,
    );
  }
  for (const { origin, name, steps, files } of input.tests) {
    const lines = await runTest(files ? await readInput(files) : input, steps).catch((cause: unknown) => {
      throw new Error(`${origin}: ${messageOf(cause)}`, { cause });
    });
    printText([`${lines.length === 0 ? "ok" : "FAILED"}  ${name}`, ...lines.map((line) => `  ${line}`)].join("\n"));
    if (lines.length > 0) process.exitCode = 1;
  }
}
