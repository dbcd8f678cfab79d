import { expect, test } from "vitest";
import { parseController } from "./parse.ts";

const base = { name: "c", sources: [{ kind: "In" }], pipeline: [], target: { kind: "Out" } };
const parsed = (more) => parseController("o", { ...base, ...more }, []);
const periodic = (period) => ({ sources: [{ kind: "Tick", type: "Periodic", parameters: { period } }] });

test("no apiGroup is a view, an empty one the core group, and only a native Patcher waits before it retracts", () => {
  const targets = [
    { kind: "A" },
    { kind: "B", type: "Patcher" },
    { apiGroup: "", kind: "C", type: "Patcher" },
    { apiGroup: "x.view.dcontroller.io", kind: "D" },
  ];
  expect(
    parsed({ target: undefined, targets }).targets.map(({ group, owner, retractDelayMs }) => [
      group,
      owner,
      retractDelayMs,
    ]),
  ).toEqual([
    ["o.view.dcontroller.io", "o", 0],
    ["o.view.dcontroller.io", "o", 0],
    ["", undefined, 2000],
    ["x.view.dcontroller.io", "x", 0],
  ]);
  expect([undefined, "1.5h"].map((period) => parsed(periodic(period)).sources[0].periodMs)).toEqual([
    300_000, 5_400_000,
  ]);
});

test.for([
  [{ sources: [] }, "sources is empty"],
  [{ targets: [{ kind: "B" }] }, "exactly one of target and targets"],
  [{ pipeline: undefined }, "pipeline is missing"],
  [{ circuit: {} }, "not supported"],
  [periodic("soon"), "sources[0].parameters.period must be a duration"],
  [periodic(5), "must be a duration"],
  [periodic("0s"), "at least 10ms"],
  [{ sources: [{ apiGroup: "apps/v1", kind: "Deployment" }] }, "the version has a field of its own"],
  [{ sources: [{ kind: "A", labelSelector: { matchLabels: { a: "b,c" } } }] }, "sources[0].labelSelector"],
  [{ target: { kind: "Out", type: "patcher" } }, "did you mean Patcher?"],
])("%j is refused, and its view still has a writer", ([more, message]) => {
  expect(parsed(more)).toMatchObject({
    problem: expect.stringContaining(message),
    viewsWritten: expect.arrayContaining([expect.objectContaining({ kind: "Out" })]),
  });
});

test("two controllers of one name are both refused", () => {
  expect(parseController("o", base, [base, base]).problem).toBe("controller c: another controller has its name");
});
