import { afterAll, describe, expect, test } from "vitest";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, grant, kind, newNamespace, unique } from "../../support/cluster/cluster.ts";
import { PatchFixture, readWrite } from "../../support/patches/fixture.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const release = await installChartRbac(afterAll);
const newFixture = (t, options?) => PatchFixture.create(t, release, options);
const stamp = "metadata: {annotations: {stamped: 'yes'}}";
const isStamped = (object) => object?.metadata.annotations?.stamped === "yes";

describe.concurrent("selection", () => {
  test.for([
    ["a namespace and a name", true, true, ["a/x"]],
    ["a namespace alone", true, false, ["a/x", "a/y"]],
    ["a name alone", false, true, ["a/x", "b/x"]],
    ["neither", false, false, ["a/x", "a/y", "b/x", "b/y"]],
  ])("%s selects its objects, earlier and later ones", async ([_, hasNamespace, hasName, expected], t) => {
    const fixture = await newFixture(t, { rules: [] });
    const { Widget, install } = newWidgetKind();
    await install();
    const group = Widget.apiVersion.split("/")[0];
    await grant(undefined, "patcher", [{ group, resource: "widgets", verbs: readWrite }], fixture.namespace);
    const namespaces = { a: await newNamespace(t), b: await newNamespace(t) };
    const refOf = (key) => ({ namespace: namespaces[key[0]], name: key[2] });
    for (const key of ["a/y", "b/x"]) await admin.create(Widget, { metadata: refOf(key) });
    const targetObjectRef = {
      apiVersion: Widget.apiVersion,
      kind: "Widget",
      namespace: hasNamespace ? namespaces.a : undefined,
      name: hasName ? "x" : undefined,
    };

    await fixture.apply("p", { e: { targetObjectRef, patchTemplate: stamp } });
    await fixture.waitForReason("p", hasNamespace && hasName ? "TargetNotFound" : "InSync");
    for (const key of ["b/y", "a/x"]) await admin.create(Widget, { metadata: refOf(key) });

    const { summary } = await fixture.waitForReason("p", "InSync", (now) => now.summary.e.inSync === expected.length);
    expect(summary).toEqual({ e: { matched: expected.length, inSync: expected.length, failed: 0 } });
    for (const key of ["a/x", "a/y", "b/x", "b/y"])
      expect(isStamped(await admin.get(Widget, refOf(key))), key).toBe(expected.includes(key));
  });

  test("a cluster-scoped kind ignores the namespace, and its failures are keyed /NAME", async (t) => {
    const fixture = await newFixture(t, { rules: [] });
    const [name, missing] = [await newNamespace(t), unique("missing")];
    await grant(undefined, "patcher", [{ group: "", resource: "namespaces", verbs: readWrite }], fixture.namespace);
    const entry = (target) => ({ targetObjectRef: fixture.ref("Namespace", target), patchTemplate: stamp });

    await fixture.apply("p", { a: entry(name), b: entry(missing) });

    const { patchStatuses } = await fixture.waitForReason(
      "p",
      "TargetNotFound",
      ({ summary }) => summary.a.inSync === 1,
    );
    expect(Object.keys(patchStatuses.b)).toEqual([`/${missing}`]);
    expect(isStamped(await admin.get(kind("v1", "Namespace"), { name }))).toBe(true);
  });

  test("a name does not switch the selectors off", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c", {}, { annotations: { spare: "" }, labels: { team: "a" } });
    const targetObjectRef = {
      ...fixture.ref("ConfigMap", "c"),
      labelSelector: { matchLabels: { team: "a" } },
      annotationSelector: { matchExpressions: [{ key: "spare", operator: "DoesNotExist" }] },
    };

    await fixture.apply("p", { e: { targetObjectRef, patchTemplate: "data: {k: v}" } });
    expect((await fixture.waitForReason("p", "InSync")).summary.e.matched).toBe(0);
    await fixture.edit("c", { metadata: { annotations: { spare: null }, labels: { team: "b" } } });
    await fixture.waitForIdle();
    expect(await fixture.data("c")).toBeUndefined();

    await fixture.edit("c", { metadata: { labels: { team: "a" } } });
    await fixture.waitForData("c", "k", "v");
  });

  test("selectors follow labels and annotations as they change, and a source's change does not bypass them", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("source", { k: "1" });
    await fixture.put("c", {}, { annotations: { tier: "gold, plated" }, labels: { team: "a" } });
    const targetObjectRef = {
      ...fixture.ref("ConfigMap"),
      labelSelector: { matchExpressions: [{ key: "team", operator: "In", values: ["a", "b"] }] },
      annotationSelector: { matchLabels: { tier: "gold, plated" } },
    };
    const patchTemplate = "data: {k: '{{ (index . 1).data.k }}'}";
    await fixture.apply("p", {
      e: { targetObjectRef, patchTemplate, sourceObjectRefs: [fixture.ref("ConfigMap", "source")] },
    });
    await fixture.waitForData("c", "k", "1");
    await fixture.waitForReason("p", "InSync", ({ summary }) => summary.e.matched === 1);

    await fixture.edit("c", { metadata: { annotations: { tier: "tin" } } });
    await fixture.put("source", { k: "2" });
    await fixture.waitForReason("p", "InSync", ({ summary }) => summary.e.matched === 0);
    expect(await fixture.data("c")).toEqual({ k: "1" });

    await fixture.edit("c", { metadata: { annotations: { tier: "gold, plated" } } });
    await fixture.waitForData("c", "k", "2");
  });
});
