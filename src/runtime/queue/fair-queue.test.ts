import { expect, test } from "vitest";
import { FairQueue } from "./fair-queue.ts";

function queueOf(keys, perGroup) {
  const queue = new FairQueue({ onReady: () => undefined }, { groupOf: (key) => key[0], perGroup });
  for (const key of keys) queue.add(key);
  return queue;
}
const takeAll = (queue) => Array.from({ length: 9 }, () => queue.take()?.key).filter(Boolean);

test("groups take turns, whatever the order of arrival", () => {
  expect(takeAll(queueOf(["a1", "a2", "a3", "b1", "c1", "b2"], 9))).toEqual(["a1", "b1", "c1", "a2", "b2", "a3"]);
});

test("a group at its limit waits for one of its own keys, and holds up no other group", () => {
  const queue = queueOf(["a1", "a2", "a3"], 2);
  expect(takeAll(queue)).toEqual(["a1", "a2"]);

  queue.add("b1");
  expect(takeAll(queue)).toEqual(["b1"]);
  queue.done("b1");
  expect(takeAll(queue)).toEqual([]);
  queue.done("a1");
  expect(takeAll(queue)).toEqual(["a3"]);
});

test("a key added while it is out comes round once more, and none after closing", () => {
  const queue = queueOf(["a1"], 2);
  queue.take();
  queue.add("a1");
  expect(takeAll(queue)).toEqual([]);
  queue.done("a1");
  expect(queue.depth).toEqual({ change: 1, routine: 0 });

  queue.close();
  queue.add("b1");
  expect(takeAll(queue)).toEqual([]);
});
