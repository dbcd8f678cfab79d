import { describe, expect, test } from "vitest";
import { text } from "../../src/modules/crds/crd.test-support.ts";
import { until } from "../../tools/wait.ts";
import { helm, kubectl } from "../support/cluster.ts";
import { succeeds, Widgets } from "../support/crds.ts";

const fieldsOf = (crd) => Object.keys(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties);

describe.concurrent("keelson crd adopt", () => {
  test("hands a CRD from kubectl to Helm, after which nothing needs force", async (t) => {
    const widgets = await Widgets.create(t);
    const [one, two, three] = [{ a: text }, { a: text, b: text }, { a: text, b: text, c: text }].map((fields) =>
      widgets.crd(fields),
    );
    const release = ["first", "-n", widgets.namespace];
    const adopt = (name, ...flags) => widgets.run("adopt", one, "--release", name, "-n", widgets.namespace, ...flags);
    await kubectl(["apply", "-f", "-"], { input: JSON.stringify(one) });
    await until("the CRD", () => widgets.add("w", { a: "x" }));
    await succeeds(adopt("first", "--dry-run"));
    await expect(helm(["install", ...release, await widgets.chart(one)])).rejects.toThrow("ownership");

    await succeeds(adopt("first"));
    expect([(await widgets.live()).metadata.generation, (await adopt("first")).stdout]).toEqual([
      1,
      expect.stringContaining("already adopted"),
    ]);
    await helm(["install", ...release, await widgets.chart(one)]);
    await succeeds(widgets.run("apply", two));
    await helm(["upgrade", ...release, await widgets.chart(three)]);
    expect(fieldsOf(await widgets.live())).toEqual(["a", "b", "c"]);
    await helm(["rollback", ...release]);
    expect([fieldsOf(await widgets.live()), (await widgets.get("w")).spec]).toEqual([["a"], { a: "x" }]);

    expect(await adopt("second")).toMatchObject({ code: 2, stderr: expect.stringContaining("--force") });
    expect((await succeeds(adopt("second", "--force"))).stdout).toMatch(
      /warning: uninstalling release \S+first deletes it/,
    );
    await helm(["install", "second", "-n", widgets.namespace, await widgets.chart(two)]);
  });
});
