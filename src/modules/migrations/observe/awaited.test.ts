import { expect, test } from "vitest";
import { app } from "../decide/fixtures.test-support.ts";
import { findAwaited } from "./awaited.ts";

const ref = { kind: "Deployment", name: "web" };

test("a cycle is found however long it is, and only by the workloads that are in it", async () => {
  const next = { a: "b", b: "c", c: "a", d: "a" };
  const get = (kind, { name }) =>
    kind.kind === "Deployment" ? app("1", { "migration-wait-for": `deployment/${next[name]}` }) : undefined;
  const cycleOf = async (name) =>
    (await findAwaited([{ ...ref, name: next[name] }], "shop", `deployment/${name}`, { get }))[0].cycle;

  expect([await cycleOf("a"), await cycleOf("d")]).toEqual([
    ["deployment/b", "deployment/c", "deployment/a"],
    undefined,
  ]);
});
