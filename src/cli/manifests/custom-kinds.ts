import type { CustomKind } from "../../kube/objects/custom-kind.ts";
import { patchKind } from "../../modules/patches/commands.ts";
import { operatorKind } from "../../modules/pipelines/commands.ts";
import { redkeyBackupKind, redkeyConfigKind, redkeyKind } from "../../modules/redkey/commands.ts";

/** Every kind that Keelson defines, by the module that serves it. */
export const customKinds: Readonly<Record<string, readonly CustomKind[]>> = {
  patches: [patchKind],
  pipelines: [operatorKind],
  redkey: [redkeyBackupKind, redkeyConfigKind, redkeyKind],
};
