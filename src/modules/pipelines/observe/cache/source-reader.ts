import { isDeepStrictEqual } from "node:util";
import type { Change } from "../../../../kube/cache/store.ts";
import { keyOf } from "../../../../kube/objects/object.ts";
import type { LiveObject } from "../../api/objects.ts";
import { applyMask, type FieldMask, maskIncludes } from "../../engine/engine.ts";
import { identity, type Level, type SourceFields } from "./source-fields.ts";
import { fieldsKeptOf } from "./trimmed-objects.ts";

export interface ReaderOptions {
  readonly fields: SourceFields;
  /** Whether a row has been made from this object, so that a stub will not do. */
  readonly isUsed: (key: string) => boolean;
  readonly isStarting: () => boolean;
  readonly onChange: (change: Change<LiveObject>) => void;
  /** An object that lacked some fields now has them. */
  readonly onFilled: (key: string) => void;
  readonly onState: () => void;
  /** The reader was dropped because the memory budget is exhausted. `bytes` is its size. */
  readonly onEvicted: (bytes: number) => void;
}

/** One controller's subscription to a `SourceCache`: the fields that it needs, and the objects that lack some. */
export class SourceReader {
  readonly options: ReaderOptions;
  readonly missing = new Set<string>();

  constructor(options: ReaderOptions) {
    this.options = options;
  }

  levelNeeded(key: string): Level {
    const { fields, isUsed } = this.options;
    return fields.stub === fields.used || isUsed(key) ? "used" : "stub";
  }

  /** The highest level whose fields the cached object has. */
  levelOf(object: LiveObject): Level | undefined {
    const { used, stub } = this.options.fields;
    const kept = fieldsKeptOf(object);
    return maskIncludes(kept, used) ? "used" : maskIncludes(kept, stub) ? "stub" : undefined;
  }

  fieldsAt(level: Level | undefined): FieldMask {
    return level === undefined ? identity : this.options.fields[level];
  }

  review(key: string, object: LiveObject | undefined): void {
    if (object !== undefined && !maskIncludes(fieldsKeptOf(object), this.fieldsAt(this.levelNeeded(key))))
      this.missing.add(key);
    else if (this.missing.delete(key)) this.options.onFilled(key);
  }

  notify(change: Change<LiveObject>): void {
    const { object, type } = change;
    if (type !== "modified" || !this.#isSame(change.previous, object)) this.options.onChange(change);
    this.review(keyOf(object.metadata), type === "deleted" ? undefined : object);
  }

  /** The same version is delivered again when more of its fields are cached. That is not a change. */
  #isSame(previous: LiveObject, object: LiveObject): boolean {
    if (previous.metadata.resourceVersion !== object.metadata.resourceVersion) return false;
    const level = this.levelOf(previous);
    if (level === undefined) return true;
    // A copy of the entries leaves out the symbols that caches add.
    const entriesOf = (one: LiveObject): unknown => Object.entries(applyMask(one, this.fieldsAt(level)));
    return isDeepStrictEqual(entriesOf(previous), entriesOf(object));
  }
}
