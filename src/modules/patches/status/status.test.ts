import { expect, test } from "vitest";
import { Failure } from "../api/failure.ts";
import { patchStatus } from "./status.ts";

const patch = { metadata: { generation: 3 } };
const failing = (name, reason) => ({
  ref: { kind: "Pod", namespace: "shop", name },
  generation: 7,
  failure: new Failure(reason, "why"),
});
const aggregateOf = (targets) => ({ unreverted: [], entries: new Map([["e", { inSync: 2, failing: targets }]]) });

test("the most serious failure is the Patch's reason, and the others are counted", () => {
  const { conditions, summary, patchStatuses } = patchStatus(
    patch,
    aggregateOf([failing("a", "Contested"), failing("b", "Forbidden")]),
    0,
  );

  expect(conditions[0]).toMatchObject({
    reason: "Forbidden",
    message: "Forbidden: entry e, Pod shop/b: why (and 1 more)",
    observedGeneration: 3,
  });
  expect(summary).toEqual({ e: { matched: 4, inSync: 2, failed: 2 } });
  expect(patchStatuses.e["shop/a"]).toMatchObject([{ message: "Contested: why", observedGeneration: 7 }]);
});

test("the order in which targets failed, and the time of a later reconcile, make no difference", () => {
  const targets = Array.from({ length: 30 }, (_, index) => failing(`t${index}`, "RenderFailed"));
  const status = patchStatus(patch, aggregateOf(targets), 0);

  expect(Object.keys(status.patchStatuses.e)).toHaveLength(20);
  expect(patchStatus({ ...patch, status }, aggregateOf(targets.toReversed()), 60_000)).toEqual(status);
  expect(
    patchStatus({ ...patch, status }, aggregateOf([]), 60_000).conditions.map(
      ({ lastTransitionTime }) => lastTransitionTime,
    ),
  ).toEqual(["1970-01-01T00:01:00Z", "1970-01-01T00:00:00Z"]);
});
