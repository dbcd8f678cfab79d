import type { CustomKind } from "../../kube/objects/custom-kind.ts";
import { patchKind } from "../../modules/patches/api/schema.ts";
import { operatorKind } from "../../modules/pipelines/api/schema.ts";
import { redkeyConfigKind, redkeyKind } from "../../modules/redkey/api/schema.ts";

/** Every kind that Keelson defines, by the module that serves it. */
export const customKinds: Readonly<Record<string, readonly CustomKind[]>> = {
  patches: [patchKind],
  pipelines: [operatorKind],
  redkey: [redkeyConfigKind, redkeyKind],
};
