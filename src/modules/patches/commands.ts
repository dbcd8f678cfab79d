/** What the command line uses of this module. */
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Patch } from "./api/kind.ts";
import { patchHealth } from "./status/health.ts";

export { injectRights } from "./api/rbac.ts";
export { patchKind } from "./api/schema.ts";

export const healthSources: readonly HealthSource[] = [healthSource(Patch, patchHealth)];
