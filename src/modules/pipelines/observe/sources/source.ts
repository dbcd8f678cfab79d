import type { JsonObject } from "../../../../formats/json.ts";
import type { NotReadyReason } from "../../api/not-ready.ts";
import type { SourceObject } from "../../api/objects.ts";

/** One source of one controller. It collects changed keys, which a batch then takes. */
export interface SourceInput {
  /** While this is set, the source's objects may be incomplete. */
  readonly notReady: NotReadyReason | undefined;
  readonly hasChanges: boolean;
  /** Each key that has changed since the last call, with its object as it is now. */
  take(): Iterable<readonly [key: string, object: JsonObject | undefined, isStub?: boolean]>;
  /** The native objects that this key's object was made from. `visited` guards against cycles of views. */
  originObjects?(key: string, visited: Set<object>): Iterable<SourceObject>;
  close(): void;
}
