import { afterAll, describe, expect, test } from "vitest";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin } from "../../support/cluster/cluster.ts";
import { PatchFixture } from "../../support/patches/fixture.ts";

const release = await installChartRbac(afterAll);
const newFixture = (t, options?) => PatchFixture.create(t, release, options);
const conditionTypes = ({ conditions }) => conditions.map(({ type }) => type).sort();

describe.concurrent("the Patch object", () => {
  test("suspending stops writes, and deleting stops them for good and closes the watches", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c");
    const entries = { e: fixture.entry("c", "data: {k: ours}") };
    await fixture.apply("p", entries);
    await fixture.waitForReason("p", "InSync");
    await fixture.apply("p", entries, { suspend: true });
    await fixture.waitForReason("p", "Suspended");
    await fixture.edit("c", { data: { k: "theirs" } });
    await fixture.waitForIdle();
    expect(await fixture.data("c")).toEqual({ k: "theirs" });

    await fixture.apply("p", entries);
    await fixture.waitForData("c", "k", "ours");
    await fixture.delete("p");
    await until("the watches to close", () => !fixture.proxy.seen.some(({ open, as }) => open && as));
    expect(await fixture.data("c")).toEqual({ k: "ours" });
    await fixture.edit("c", { data: { k: "theirs" } });
    await fixture.waitForIdle();
    expect(await fixture.data("c")).toEqual({ k: "theirs" });
  });

  test("a Patch left by patch-operator loses its stale status, keeps others' conditions, and deletes cleanly", async (t) => {
    const fixture = await newFixture(t);
    await fixture.operator.stop();
    await fixture.put("c");
    const manifest = fixture.manifest("p", { e: fixture.entry("c", "data: {k: v}") });
    const old = (type, reason) => ({
      type,
      reason,
      status: "True",
      message: "",
      lastTransitionTime: "2024-01-01T00:00:00Z",
    });
    const created = await admin.create(Patch, {
      ...manifest,
      metadata: { ...manifest.metadata, finalizers: ["patch-controller"] },
    });
    const conditions = [old("ReconcileError", "LastReconcileCycleFailed"), old("Audited", "Yes")];
    const patchStatuses = { e: { reconciler: [old("Initializing", "ReconcilerManagerRestarting")] } };
    await admin.update(Patch, { ...created, status: { conditions, patchStatuses } }, { subresource: "status" });

    await fixture.start();
    const now = await fixture.waitForReason("p", "InSync");
    expect(conditionTypes(now)).toEqual(["Audited", "Ready", "ReconcileSuccess"]);
    expect(now.patchStatuses).toBeUndefined();
    await fixture.delete("p");
    await fixture.waitForDeletion("p");
  });

  test("a bad entry names its field, line and column, and fails alone", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c");
    await fixture.apply("empty", {});
    await fixture.apply("p", {
      good: fixture.entry("c", "data: {k: v}"),
      syntax: fixture.entry("c", "data:\n  k: {{ b64dce 1 }}"),
      clock: fixture.entry("c", "data: {at: '{{ now }}'}"),
      render: fixture.entry("c", 'data:\n\n  k: {{ fail "set a size" }}'),
      yaml: fixture.entry("c", "data: [}"),
      list: fixture.entry("c", "- op: add"),
      rename: fixture.entry("c", "metadata: {name: other}"),
      rejected: fixture.entry("c", "metadata: {labels: {k: 'not valid'}}"),
      nowhere: fixture.entry("c", "{}", { sourceObjectRefs: [{ apiVersion: "v1", kind: "Secret", name: "s" }] }),
      lookup: fixture.entry("c", '{{ lookup "v1" "Secret" "" "s" }}'),
      bare: {},
    });

    const { patchStatuses, summary } = await fixture.waitForReason(
      "p",
      "InvalidSpec",
      (now) => now.summary.good.inSync === 1,
    );
    const messages = Object.entries(patchStatuses).map(([name, keys]) => [name, Object.values(keys)[0][0].message]);
    expect(Object.fromEntries(messages)).toEqual({
      syntax: expect.stringMatching(/^InvalidSpec: patchTemplate: line 2, column 9: .*b64dec/),
      clock: expect.stringMatching(/^InvalidSpec: patchTemplate: line 1, column 16: .*now.*inject/),
      render: expect.stringMatching(/^RenderFailed: patchTemplate: line 3, column 9: .*set a size/),
      yaml: expect.stringMatching(/^RenderFailed: the output of patchTemplate is not valid YAML: line 1/),
      list: expect.stringMatching(/^RenderFailed: .*json-patch/),
      rename: expect.stringMatching(/^PatchRejected: .*metadata\.name/),
      rejected: expect.stringMatching(
        /^PatchRejected: the server answered 422 Invalid \(metadata\.labels: FieldValueInvalid\)/,
      ),
      nowhere: "InvalidSpec: sourceObjectRefs[0].namespace is missing, and Secret is namespaced",
      lookup: expect.stringMatching(/^RenderFailed: .*line 1, column 4.*needs a namespace/),
      bare: "InvalidSpec: targetObjectRef.apiVersion is missing",
    });
    expect(summary.good).toEqual({ matched: 1, inSync: 1, failed: 0 });
    expect(await fixture.data("c")).toEqual({ k: "v" });
    expect((await fixture.waitForReason("empty", "InvalidSpec")).message).toContain("no entry");
  });
});
