import type { Resource } from "../../../kube/objects/object.ts";
import type { OperatorObject } from "./schema.ts";

export type Operator = OperatorObject;
export const Operator: Resource<Operator> = {
  apiVersion: "dcontroller.io/v1alpha1",
  kind: "Operator",
  plural: "operators",
  namespaced: false,
};

export const retractFinalizer = "keelson.dev/retract";
