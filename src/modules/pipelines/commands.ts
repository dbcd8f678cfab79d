/** What the command line uses of this module. */
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Operator } from "./api/kind.ts";
import { operatorHealth } from "./status/health.ts";

export { operatorKind } from "./api/schema.ts";

export const healthSources: readonly HealthSource[] = [healthSource(Operator, operatorHealth)];
