/** What the command line uses of this module. Each command's code is loaded when it is first called. */

import { lazy } from "../../kube/async/lazy.ts";

export { Crd } from "./api/crd.ts";
export { parseWaiver, type Report, type Severity, type Waiver } from "./api/finding.ts";
export type { Capabilities, InputFiles, InputReader, RenderContext } from "./api/input.ts";
export type { Outcome, Overrides } from "./decide/stop.ts";
export type { ReleaseChoice } from "./helm/release-finder.ts";
export { reportAsData, reportAsMarkdown, reportAsText } from "./report/render.ts";

export const diffCrds = lazy(async () => (await import("./preview/diff.ts")).diff);
export const checkCrds = lazy(async () => (await import("./preview/check.ts")).check);
export const crdPlanner = lazy(async () => (await import("./preview/planner.ts")).crdPlanner);
export const admitObject = lazy(async () => (await import("./preview/admit.ts")).admit);
export const compareWithRelease = lazy(async () => (await import("./preview/helm-upgrade.ts")).compareWithRelease);
export const checkHelmOwnership = lazy(async () => (await import("./preview/helm-upgrade.ts")).checkHelmOwnership);
export const applyCrds = lazy(async () => (await import("./commands/apply.ts")).applyInput);
export const adoptCrds = lazy(async () => (await import("./commands/adopt.ts")).adopt);
export const migrateStorage = lazy(async () => (await import("./commands/migrate-storage.ts")).migrateStorage);
export const selectCrds = lazy(async () => (await import("./commands/backup.ts")).selectCrds);
export const saveBackup = lazy(async () => (await import("./commands/backup.ts")).saveBackup);
export const openBackup = lazy(async () => (await import("./backup/format.ts")).openBackup);
export const restoreBackup = lazy(async () => (await import("./commands/restore.ts")).restore);
export const inspectInstalledCrd = lazy(async () => (await import("./commands/doctor.ts")).inspectInstalledCrd);
export const prepareGuardProbe = lazy(async () => (await import("./commands/doctor.ts")).prepareGuardProbe);
