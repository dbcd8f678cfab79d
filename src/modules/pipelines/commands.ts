/** What the command line uses of this module. Each command's code is loaded when it is first called. */

import { lazy } from "../../kube/async/lazy.ts";
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Operator } from "./api/kind.ts";
import { operatorHealth } from "./status/health.ts";

export { operatorKind } from "./api/crd.ts";
export type { DiffSettings } from "./preview/diff.ts";
export type { PipelineInput } from "./preview/input.ts";
export type { ViewServerChoice } from "./views/client/connection.ts";
export { chooseView, shortName, type ViewName } from "./views/client/names.ts";
export type { ViewEvent, ViewQuery, ViewReader } from "./views/client/reader.ts";
export { cellsOf, columnNames } from "./views/columns.ts";

export const healthSources: readonly HealthSource[] = [healthSource(Operator, operatorHealth)];

export const parseInput = lazy(async () => (await import("./preview/input.ts")).parseInput);
export const operatorsIn = lazy(async () => (await import("./preview/input.ts")).operatorsIn);
export const countControllers = lazy(async () => (await import("./preview/offline.ts")).countControllers);
export const runTest = lazy(async () => (await import("./preview/offline.ts")).runTest);
export const explainOperators = lazy(async () => (await import("./preview/offline.ts")).explainOperators);
export const graphOperators = lazy(async () => (await import("./preview/offline.ts")).graphOperators);
export const diffOperators = lazy(async () => (await import("./preview/diff.ts")).diffOperators);
export const pipelinePlanner = lazy(async () => (await import("./preview/planner/planner.ts")).pipelinePlanner);
export const pruneOrphans = lazy(async () => (await import("./commands/prune.ts")).pruneOrphans);
export const withViewReader = lazy(async () => (await import("./views/client/reader.ts")).withViewReader);
export const relayViews = lazy(async () => (await import("./views/client/relay.ts")).relayViews);

export type { ControllerDetail, EdgeDetail, OperatorDetail } from "./commands/detail.ts";
export const readOperatorDetail = lazy(async () => (await import("./commands/detail.ts")).readOperatorDetail);
