import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap } from "../../../src/kube/objects/kinds.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { PatchFixture } from "../../support/patches/fixture.ts";

const release = await installChartRbac(afterAll);
const newFixture = (t, options?) => PatchFixture.create(t, release, options);

describe.concurrent("contested targets", () => {
  test("two Patches that disagree are Contested and slow down; deleting one brings the other in sync", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c");
    for (const name of ["one", "two"]) await fixture.apply(name, { e: fixture.entry("c", `data: {k: ${name}}`) });

    const [one, two] = [
      await fixture.waitForReason("one", "Contested"),
      await fixture.waitForReason("two", "Contested"),
    ];
    expect(one.message).toContain(`Patch ${fixture.namespace}/two`);
    expect(two.message).toContain(`Patch ${fixture.namespace}/one`);
    await fixture.waitForIdle();
    const landed = await fixture.acceptedWrites("c");
    const firstHold = landed.filter(({ atMs }) => atMs < landed[0].atMs + 29_000);
    expect(firstHold).toHaveLength(12);

    const [winner, loser] = (await fixture.data("c")).k === "one" ? ["one", "two"] : ["two", "one"];
    await fixture.delete(winner);
    await fixture.waitForReason(loser, "InSync");
    expect(await fixture.data("c")).toEqual({ k: loser });
  });

  test("the status names the other field manager, and clears after a quiet interval", async (t) => {
    const fixture = await newFixture(t, {
      timing: { backoffRules: { windowMs: 600_000, firstHoldMs: 2500, longestHoldMs: 2500 } },
    });
    await fixture.put("c");
    await fixture.apply("p", { e: fixture.entry("c", "data: {k: ours}") });
    for (let round = 0; round < 6; round += 1) {
      await fixture.waitForData("c", "k", "ours");
      await fixture.edit("c", { data: { k: "theirs" } });
    }

    expect((await fixture.waitForReason("p", "Contested")).message).toContain("field manager someone");
    await fixture.waitForReason("p", "InSync");
    expect(await fixture.data("c")).toEqual({ k: "ours" });
  });

  test("a patch that deselects its own target can be Contested too", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c", {}, { labels: { todo: "y" } });
    const targetObjectRef = { ...fixture.ref("ConfigMap"), labelSelector: { matchLabels: { todo: "y" } } };
    await fixture.apply("p", {
      e: { targetObjectRef, patchTemplate: "{data: {k: ours}, metadata: {labels: {todo: null}}}" },
    });
    for (let round = 0; round < 6; round += 1) {
      await fixture.waitForData("c", "k", "ours");
      await fixture.edit("c", { data: { k: "theirs" }, metadata: { labels: { todo: "y" } } });
    }

    expect((await fixture.waitForReason("p", "Contested")).summary.e.failed).toBe(1);
  });

  test("a target that changes under every write is reported", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c");
    fixture.proxy.rule = ({ method, path }) =>
      method === "PATCH" && path.endsWith("/c") ? { status: 409, body: status(409) } : undefined;
    await fixture.apply("p", { e: fixture.entry("c", "data: {k: v}") });

    expect((await fixture.waitForReason("p", "Contested")).message).toContain("between each read and its write");
  });

  test("a source that changes many times is not Contested, and the status is written at most once a second", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c");
    const sourceObjectRefs = [fixture.ref("ConfigMap", "source")];
    await fixture.apply("p", { e: fixture.entry("c", "data: {k: v{{ (index . 1).data.k }} }", { sourceObjectRefs }) });
    for (let round = 0; round < 12; round += 1) {
      await admin.delete(ConfigMap, { namespace: fixture.namespace, name: "source" });
      await fixture.put("source", { k: `${round}` });
      await fixture.waitForData("c", "k", `v${round}`);
    }

    await fixture.waitForReason("p", "InSync");
    const writes = await fixture.acceptedWrites("p/status");
    expect(writes.map(({ body }) => body).join()).not.toContain("Contested");
    expect(writes.slice(1).filter(({ atMs }, index) => atMs - writes[index].atMs < 1000)).toEqual([]);
  });
});
