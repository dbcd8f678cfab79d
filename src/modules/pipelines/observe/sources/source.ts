import type { JsonObject } from "../../../../formats/json.ts";
import type { NotReadyReason } from "../../api/not-ready.ts";
import type { SourceObject } from "../../api/objects.ts";

/** One source of one controller. It notes which keys have changed, and is read when a batch runs. */
export interface SourceInput {
  /** While there is any, what it holds cannot be trusted to be whole. */
  readonly notReady: NotReadyReason | undefined;
  readonly hasChanges: boolean;
  /** Each key that has changed since the last call, with its object as it is now. */
  take(): Iterable<readonly [key: string, object: JsonObject | undefined, isStub?: boolean]>;
  /** The native objects that lie behind one of its keys. `visited` ends the search in a cycle of views. */
  originObjects?(key: string, visited: Set<object>): Iterable<SourceObject>;
  close(): void;
}
