import { dirname, resolve } from "node:path";
import { isJsonObject, type JsonObject } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { objectsIn } from "../../formats/yaml/manifests.ts";
import { explain as explainOperator } from "../../modules/pipelines/preview/explain.ts";
import { asDot, asMermaid, graphOf } from "../../modules/pipelines/preview/graph.ts";
import { Sandbox } from "../../modules/pipelines/preview/sandbox.ts";
import { parseSteps, runSteps, type Step } from "../../modules/pipelines/preview/test-steps.ts";
import { isOperatorDocument, type NamedSpec, nameAfter, operatorFrom } from "../../modules/pipelines/spec/documents.ts";
import { printText } from "../common/print.ts";
import { readSources } from "../input/files.ts";

interface Test {
  readonly origin: string;
  readonly name: string;
  readonly steps: readonly Step[];
  /** Files of its own, in place of those on the command line. */
  readonly files?: readonly string[];
}

interface Input {
  readonly operators: NamedSpec[];
  readonly crds: JsonObject[];
  readonly objects: JsonObject[];
  readonly tests: Test[];
}

async function read(paths: readonly string[]): Promise<Input> {
  if (paths.length === 0) throw new Error("name a file with an Operator in it");
  const input: Input = { operators: [], crds: [], objects: [], tests: [] };
  for (const { name, documents } of await readSources(paths, { otherKeys: ["steps", "controllers"] })) {
    for (const { value, line } of documents) {
      const origin = `${name}:${line}`;
      if (isJsonObject(value) && value.kind === undefined && "steps" in value) {
        input.tests.push(testFrom(value, name, origin));
        continue;
      }
      for (const object of isJsonObject(value) && isOperatorDocument(value) ? [value] : objectsIn(value, origin)) {
        if (isOperatorDocument(object)) input.operators.push(operatorFrom(object, origin, nameAfter(name)));
        else (object.kind === "CustomResourceDefinition" ? input.crds : input.objects).push(object);
      }
    }
  }
  return input;
}

function testFrom({ name, files, steps, ...others }: JsonObject, path: string, origin: string): Test {
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new Error(`${origin}: a test has name, files and steps, but not ${unknown}`);
  const listed = typeof files === "string" ? [files] : files;
  if (listed !== undefined && !(Array.isArray(listed) && listed.every((one) => typeof one === "string")))
    throw new Error(`${origin}: files must be a list of paths`);
  return {
    origin,
    name: String(name ?? origin),
    steps: parseSteps(steps, origin),
    files: listed?.map((one) => resolve(dirname(path), one)),
  };
}

export async function readOperators(paths: readonly string[]): Promise<NamedSpec[]> {
  return operatorsIn(await read(paths));
}

function operatorsIn({ operators }: Input): NamedSpec[] {
  if (operators.length === 0) throw new Error("the files hold no Operator");
  const twice = operators.find(({ name }, index) => operators.findIndex((other) => other.name === name) !== index);
  if (twice !== undefined) throw new Error(`the files hold two Operators named ${twice.name}`);
  return operators;
}

/** Rejects if any controller does not compile. */
async function inSandbox<T>(input: Input, use: (sandbox: Sandbox) => T | Promise<T>): Promise<T> {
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

export async function test(paths: readonly string[]): Promise<void> {
  const input = await read(paths);
  if (input.tests.length === 0) {
    const { length } = await inSandbox(input, ({ host }) => host.controllers);
    return printText(
      `${length} ${length === 1 ? "controller compiles" : "controllers compile"}; the files hold no steps to run`,
    );
  }
  for (const { origin, name, steps, files } of input.tests) {
    const lines = await inSandbox(files ? await read(files) : input, (sandbox) => runSteps(steps, sandbox)).catch(
      (cause: unknown) => {
        throw new Error(`${origin}: ${messageOf(cause)}`, { cause });
      },
    );
    printText([`${lines.length === 0 ? "ok" : "FAILED"}  ${name}`, ...lines.map((line) => `  ${line}`)].join("\n"));
    if (lines.length > 0) process.exitCode = 1;
  }
}

export async function explain(paths: readonly string[]): Promise<void> {
  const input = await read(paths);
  await inSandbox(input, async (sandbox) => {
    for (const object of input.objects) await sandbox.apply(object);
    await sandbox.settle();
    const texts = input.operators.map(({ name }) =>
      explainOperator(name, sandbox.host.controllerSet(name)?.controllers ?? [], input.objects.length > 0),
    );
    printText(texts.join("\n\n"));
  });
}

export async function graph(paths: readonly string[], format: "mermaid" | "dot"): Promise<void> {
  const drawn = await inSandbox(await read(paths), ({ host }) => graphOf(host.controllers));
  printText(format === "dot" ? asDot(drawn) : asMermaid(drawn));
}
