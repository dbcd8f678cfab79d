import { readdir } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { text } from "../../src/modules/crds/crd.test-support.ts";
import { Crd } from "../../src/modules/crds/crd.ts";
import { issueAuthority } from "../../src/runtime/webhook/issue.ts";
import { admin } from "../support/cluster.ts";
import { succeeds, Widgets } from "../support/crds.ts";

describe.concurrent("keelson crd apply", () => {
  test("writes none of five CRDs if one would lose data, or one conflicts", async (t) => {
    const widgets = await Widgets.create(t);
    const others = (fields) =>
      ["a", "b", "c", "d"].map((name) =>
        widgets.crd(fields, undefined, { names: { kind: `K${name}`, plural: `${name}s` } }),
      );
    const versions = async () =>
      (await admin.list(Crd, { metadataOnly: true })).flatMap(({ metadata }) =>
        metadata.name.endsWith(widgets.group) ? [metadata.generation] : [],
      );
    await succeeds(widgets.run("apply", [...others({}), widgets.crd({ a: text })]));
    await widgets.add("w", { a: "x" });
    expect(await widgets.run("apply", [...others({ b: text }), widgets.crd({})])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--allow-data-loss"),
    });

    await widgets.install(widgets.crd({ a: text, z: text }), "someone");
    const additive = [...others({ b: text }), widgets.crd({ a: text, b: text, z: text })];
    expect(await widgets.run("apply", additive)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/someone.*--force-conflicts/),
    });
    await succeeds(widgets.run("apply", additive, "--force-conflicts", "--dry-run"));
    expect([await versions(), await readdir(widgets.folder)]).toEqual([[1, 1, 1, 1, 2], []]);
    await succeeds(widgets.run("apply", additive, "--force-conflicts"));
    expect(await versions()).toEqual([2, 2, 2, 2, 3]);
  });

  test("takes a CRD of 600 KB, and a repeat changes nothing", async (t) => {
    const widgets = await Widgets.create(t);
    const crd = widgets.crd(
      Object.fromEntries(Array.from({ length: 60 }, (_, i) => [`f${i}`, { ...text, description: "x".repeat(10_000) }])),
    );
    t.onTestFinished(() => admin.delete(Crd, crd.metadata));
    expect((await succeeds(widgets.run("apply", crd))).stdout).toContain("too-large");
    await widgets.add("w", { f59: "x" });
    const { metadata } = await widgets.live();
    expect(await succeeds(widgets.run("apply", crd))).toMatchObject({
      stdout: "No changes\n",
      stderr: expect.stringContaining("unchanged"),
    });
    expect((await widgets.live()).metadata).toEqual(metadata);
  });

  test("removes a conversion webhook though a CA was injected, and can bring it back", async (t) => {
    const widgets = await Widgets.create(t);
    const conversion = {
      strategy: "Webhook",
      webhook: { conversionReviewVersions: ["v1"], clientConfig: { url: "https://127.0.0.1:1/" } },
    };
    await widgets.install(widgets.crd({}, undefined, { conversion }));
    const caBundle = btoa((await issueAuthority("test", { nowMs: Date.now(), lifetimeMs: 3_600_000 })).cert);
    await admin
      .with({ fieldManager: "injector" })
      .patch(Crd, widgets, "merge", { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } });
    await widgets.add("w", {});
    await expect(widgets.install(widgets.crd({}))).rejects.toThrow("conversion");

    await succeeds(widgets.run("apply", widgets.crd({})));
    expect((await widgets.live()).spec.conversion).toEqual({ strategy: "None" });
    await succeeds(widgets.run("apply", widgets.crd({}, undefined, { conversion })));
  });
});
