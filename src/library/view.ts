import { deepFreeze, isJsonObject, parseJson, stringifyJson } from "../formats/json.ts";
import { messageOf } from "../formats/text.ts";
import {
  type ViewObject as StoredObject,
  type View as StoredView,
  type ViewEntry,
  viewKey,
} from "../modules/pipelines/library.ts";
import type { View, ViewEvent, ViewObject } from "./types.ts";

export function viewFacade(view: StoredView, onError: (error: Error) => void): View {
  const shared = ({ object }: ViewEntry): ViewObject => deepFreeze(object);
  return {
    get: (ref) => {
      const entry = view.entries.get(viewKey(ref));
      return entry && shared(entry);
    },
    list: () => [...view.entries.values()].map(shared),
    put: (object) => {
      // Store a copy, since the caller may change its object later.
      const copy = parseJson(stringifyJson(object ?? null));
      const { name, namespace = "" } =
        isJsonObject(copy) && isJsonObject(copy.metadata) ? copy.metadata : { name: undefined };
      if (typeof name !== "string" || name === "" || typeof namespace !== "string")
        throw new Error("a view's object needs a metadata.name, and any metadata.namespace must be a string");
      view.put(copy as StoredObject, "outside");
    },
    delete: (ref) => view.delete(viewKey(ref), "outside") !== undefined,
    subscribe: (listener) => {
      let isSubscribed = true;
      const failed = (cause: unknown): void =>
        onError(new Error(`a subscriber of ${view.kind} failed: ${messageOf(cause)}`, { cause }));
      // Listeners run in a microtask, never during a write, so they may write to views themselves.
      const notify = (event: ViewEvent): void => {
        Promise.resolve()
          .then(() => isSubscribed && listener(event))
          .catch(failed);
      };
      for (const entry of view.entries.values()) notify({ type: "added", object: shared(entry) });
      const unsubscribe = view.subscribe(({ before, after }) => {
        if (before && after) notify({ type: "updated", object: shared(after), previous: shared(before) });
        else if (after) notify({ type: "added", object: shared(after) });
        else if (before) notify({ type: "deleted", object: shared(before) });
      });
      return () => {
        isSubscribed = false;
        unsubscribe();
      };
    },
  };
}
