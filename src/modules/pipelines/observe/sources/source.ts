import type { JsonObject } from "../../../../formats/json.ts";
import type { Trouble } from "../../api/not-ready.ts";
import type { Stored } from "../../cluster/cluster.ts";

export interface SourceObject {
  /** As the server has it. */
  readonly stored: Stored;
  /** As the pipeline was given it, if it is a Secret. */
  readonly seen?: JsonObject;
}

/** One source of one controller. It notes which keys have changed, and is read when a batch runs. */
export interface Feed {
  /** While there is any, what it holds cannot be trusted to be whole. */
  readonly trouble: Trouble | undefined;
  readonly hasNews: boolean;
  /** Each key that has changed since the last call, with its object as it is now. */
  take(): Iterable<readonly [key: string, object: JsonObject | undefined, isStub?: boolean]>;
  /** The native objects that lie behind one of its keys. `visited` ends the search in a cycle of views. */
  objectsBehind?(key: string, visited: Set<object>): Iterable<SourceObject>;
  close(): void;
}
