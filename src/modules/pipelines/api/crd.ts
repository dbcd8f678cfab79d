import { type CustomKind, column } from "../../../kube/objects/custom-kind.ts";
import { Operator } from "./kind.ts";
import { operatorSchema } from "./schema.ts";

export const operatorKind: CustomKind = {
  resource: Operator,
  schema: operatorSchema,
  names: { shortNames: ["operators"], categories: ["dcontroller"] },
  columns: [column.ready, column.message, column.age],
};
