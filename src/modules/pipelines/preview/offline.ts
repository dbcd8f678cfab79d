/** The previews that need no cluster. Each runs the user's Operators in a sandbox. */

import { explain } from "./explain.ts";
import { asDot, asMermaid, graphOf } from "./graph.ts";
import { operatorsIn, type PipelineInput } from "./input.ts";
import { Sandbox } from "./sandbox.ts";
import { runSteps, type Step } from "./test-steps.ts";

export function countControllers(input: PipelineInput): Promise<number> {
  return inSandbox(input, ({ host }) => host.controllers.length);
}

/** Resolves to the lines that describe the first failing step, or to none if the test passes. */
export function runTest(input: PipelineInput, steps: readonly Step[]): Promise<string[]> {
  return inSandbox(input, (sandbox) => runSteps(steps, sandbox));
}

export function explainOperators(input: PipelineInput): Promise<string> {
  return inSandbox(input, async (sandbox) => {
    for (const object of input.objects) await sandbox.apply(object);
    await sandbox.settle();
    return input.operators
      .map(({ name }) => explain(name, sandbox.host.controllerSet(name)?.controllers ?? [], input.objects.length > 0))
      .join("\n\n");
  });
}

export function graphOperators(input: PipelineInput, format: "mermaid" | "dot"): Promise<string> {
  return inSandbox(input, ({ host }) => (format === "dot" ? asDot : asMermaid)(graphOf(host.controllers)));
}

/** Rejects if any controller does not compile. */
async function inSandbox<T>(input: PipelineInput, use: (sandbox: Sandbox) => T | Promise<T>): Promise<T> {
  const sandbox = await Sandbox.start(operatorsIn(input), input.crds);
  try {
    const broken = sandbox.host.controllers.filter(({ instance }) => instance === undefined);
    if (broken.length > 0)
      throw new Error(
        broken.map(({ definition, notReady }) => `Operator ${definition.name}: ${notReady?.message}`).join("\n"),
      );
    return await use(sandbox);
  } finally {
    sandbox.close();
  }
}
