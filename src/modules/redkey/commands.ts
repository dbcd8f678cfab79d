/** What the command line uses of this module. */
import { type HealthSource, healthSource } from "../../runtime/controller/health-source.ts";
import { Redkey } from "./api/kind.ts";
import { redkeyHealth } from "./status/health.ts";

export { Redkey } from "./api/kind.ts";
export { redkeyConfigKind, redkeyKind } from "./api/schema.ts";

export const healthSources: readonly HealthSource[] = [healthSource(Redkey, redkeyHealth)];
