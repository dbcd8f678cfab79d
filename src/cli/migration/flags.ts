import type { ClusterChoice } from "../../kube/config/locate.ts";
import type { Format } from "../common/print.ts";

export interface Flags extends ClusterChoice {
  readonly namespace?: string;
  readonly output?: Format;
}
