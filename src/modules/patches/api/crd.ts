import { type CustomKind, column } from "../../../kube/objects/custom-kind.ts";
import { Patch } from "./kind.ts";
import { patchSchema } from "./schema.ts";

export const patchKind: CustomKind = {
  resource: Patch,
  schema: patchSchema,
  columns: [column.ready, column.reason, column.message, column.age],
};
