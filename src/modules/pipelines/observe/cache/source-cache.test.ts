import { expect, test } from "vitest";
import { Store } from "../../../../kube/cache/store.ts";
import { keyOf } from "../../../../kube/objects/object.ts";
import { SharedBudget } from "./memory-budget.ts";
import { SourceCache } from "./source-cache.ts";
import { identity, wholeObjects } from "./source-fields.ts";
import { SourceReader } from "./source-reader.ts";

const names = ["a", "b", "c"];
const onlyNames = { stub: identity, used: identity, spare: identity };

/** A cache whose newest watch lists when told to, and gives way after each change as a long list does. */
function relisting() {
  const watches = [];
  const watch = (source, listener) => {
    const informer = { synced: false, isNotifying: false, store: new Store() };
    const opened = { source, listener, informer, isOpen: true };
    watches.push(opened);
    return { informer, release: () => Object.assign(opened, { isOpen: false }) };
  };
  const source = { apiVersion: "v1", kind: "ConfigMap" };
  const cluster = { watch, list: () => new Promise(() => {}) };
  const cache = new SourceCache({
    cluster,
    source,
    budget: new SharedBudget(),
    clock: { after: () => () => {} },
    onClosed() {},
  });
  const list = (resourceVersion, meanwhile) => {
    const opened = watches.at(-1);
    const { informer, listener } = opened;
    const objects = names.map((name) =>
      opened.source.trim.apply({ ...source, metadata: { name, uid: name, resourceVersion } }),
    );
    for (const change of informer.store.replace(new Map(objects.map((one) => [keyOf(one.metadata), one])), false)) {
      if (opened.isOpen) listener.onChange(change);
      informer.isNotifying = true;
      if (change.object.metadata.name === "a") meanwhile?.();
    }
    Object.assign(informer, { synced: true, isNotifying: false });
    if (opened.isOpen) listener.onState();
  };
  return { cache, list, watches };
}

function readerOf(fields, onChange = () => {}) {
  const idle = { isStarting: () => false, onFilled() {}, onState() {}, onEvicted() {} };
  return new SourceReader({ fields, isUsed: () => true, onChange, ...idle });
}

test.for(["leaves", "leaves on hearing a change", "joins and needs more than metadata"])(
  "a reader hears all of a new list, though another %s halfway",
  (what) => {
    const { cache, list, watches } = relisting();
    const heard = {};
    const other = readerOf(
      onlyNames,
      ({ type }) => type === "modified" && what.endsWith("change") && cache.leave(other),
    );
    cache.join(
      readerOf(onlyNames, ({ object: { metadata } }) =>
        Object.assign(heard, { [metadata.name]: metadata.resourceVersion }),
      ),
    );
    cache.join(other);
    list("1");

    list("2", () => (what.startsWith("joins") ? cache.join(readerOf(wholeObjects)) : cache.leave(other)));
    list("2");

    expect(heard).toEqual({ a: "2", b: "2", c: "2" });
    expect(watches.at(-1).source.metadataOnly).toBe(!what.startsWith("joins"));
  },
);
