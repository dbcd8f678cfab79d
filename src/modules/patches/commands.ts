/** What the command line uses of this module. Each command's code is loaded when it is first called. */

import { lazy } from "../../kube/async/lazy.ts";
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Patch, patchAnnotation } from "./api/kind.ts";
import { patchHealth } from "./status/health.ts";

export { patchKind } from "./api/crd.ts";
export { injectRules } from "./api/rbac.ts";

export const healthSources: readonly HealthSource[] = [healthSource(Patch, patchHealth)];
/** For `keelson doctor`: annotations that make the inject webhook select an object, and that change nothing. */
export const injectProbeAnnotations = { [patchAnnotation]: "{}" };

export const renderPatches = lazy(async () => (await import("./preview/render.ts")).renderPatches);
export const diffPatches = lazy(async () => (await import("./preview/diff.ts")).diffPatches);
export const patchPlanner = lazy(async () => (await import("./preview/planner/planner.ts")).patchPlanner);
export const planRoles = lazy(async () => (await import("./commands/least-roles.ts")).planRoles);

export type { EntryDetail, PatchDetail, TargetDetail } from "./commands/detail.ts";
export const readPatchDetail = lazy(async () => (await import("./commands/detail.ts")).readPatchDetail);
