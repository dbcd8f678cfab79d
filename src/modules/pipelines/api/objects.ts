import type { JsonObject } from "../../../formats/json.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";

/** An object of any kind, as the API server has it. */
export type LiveObject = KubeObject & JsonObject;

/** An object that a row was made from. */
export interface SourceObject {
  readonly stored: LiveObject;
  /** Only for a Secret: the object as the pipeline saw it, which in some dialects is decoded. */
  readonly seen?: JsonObject;
}
