import type { JsonObject } from "../../../formats/json.ts";
import type { Trouble } from "../status/trouble.ts";

/** One source of one controller. It notes which keys have changed, and is read when a batch runs. */
export interface Feed {
  /** While there is any, what it holds cannot be trusted to be whole. */
  readonly trouble: Trouble | undefined;
  readonly hasNews: boolean;
  /** Each key that has changed since the last call, with its object as it is now. */
  take(): Iterable<readonly [key: string, object: JsonObject | undefined]>;
  close(): void;
}
