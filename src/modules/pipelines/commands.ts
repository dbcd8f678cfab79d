/** The entry for the command line. Each function loads its code when it is called, since `keelson status` loads this file. */

import type { Client } from "../../kube/client/client.ts";
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Operator } from "./api/kind.ts";
import type { Pruned } from "./commands/prune.ts";
import type { Diff, DiffSettings } from "./preview/diff.ts";
import type { ManifestFile, PipelineInput } from "./preview/input.ts";
import type { Step } from "./preview/test-steps.ts";
import type { NamedSpec } from "./spec/documents.ts";
import { operatorHealth } from "./status/health.ts";
import type { ViewServerChoice } from "./views/client/connection.ts";
import type { ViewReader } from "./views/client/reader.ts";
import type { RelayHandlers } from "./views/client/relay.ts";

export { operatorKind } from "./api/crd.ts";
export { chooseView, shortName, type ViewName } from "./views/client/names.ts";
export type { ViewEvent, ViewQuery } from "./views/client/reader.ts";
export { cellsOf, columnNames } from "./views/columns.ts";
export type { DiffSettings, PipelineInput, ViewReader, ViewServerChoice };

export const healthSources: readonly HealthSource[] = [healthSource(Operator, operatorHealth)];

export async function parseInput(files: readonly ManifestFile[]): Promise<PipelineInput> {
  return (await import("./preview/input.ts")).parseInput(files);
}

export async function operatorsIn(input: PipelineInput): Promise<NamedSpec[]> {
  return (await import("./preview/input.ts")).operatorsIn(input);
}

/** Rejects if a controller does not compile, as do `runTest`, `explainOperators` and `graphOperators`. */
export async function countControllers(input: PipelineInput): Promise<number> {
  return (await import("./preview/offline.ts")).countControllers(input);
}

/** Resolves to the lines that describe the first failing step, or to none if the test passes. */
export async function runTest(input: PipelineInput, steps: readonly Step[]): Promise<string[]> {
  return (await import("./preview/offline.ts")).runTest(input, steps);
}

export async function explainOperators(input: PipelineInput): Promise<string> {
  return (await import("./preview/offline.ts")).explainOperators(input);
}

export async function graphOperators(input: PipelineInput, format: "mermaid" | "dot"): Promise<string> {
  return (await import("./preview/offline.ts")).graphOperators(input, format);
}

export async function diffOperators(
  given: readonly NamedSpec[],
  client: Client,
  settings: DiffSettings,
): Promise<Diff> {
  return (await import("./preview/diff.ts")).diffOperators(given, client, settings);
}

export async function* pruneOrphans(operator: string, client: Client, dryRun: boolean): AsyncGenerator<Pruned> {
  yield* (await import("./commands/prune.ts")).pruneOrphans(operator, client, dryRun);
}

/** Connects to the view server, runs `use`, and closes the connection. */
export async function withViewReader(
  choice: ViewServerChoice,
  stop: AbortSignal | undefined,
  use: (reader: ViewReader) => Promise<void>,
): Promise<void> {
  return (await import("./views/client/reader.ts")).withViewReader(choice, stop, use);
}

/** Serves views to kubectl on a loopback port. */
export async function relayViews(choice: ViewServerChoice, stop: AbortSignal, handlers: RelayHandlers): Promise<void> {
  return (await import("./views/client/relay.ts")).relayViews(choice, stop, handlers);
}
