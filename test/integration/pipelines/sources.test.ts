import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Secret } from "../../../src/kube/objects/kinds.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin } from "../../support/cluster/cluster.ts";
import { allVerbs, namedAfterSource, OperatorFixture } from "../../support/pipelines/pipelines.ts";

const release = await installChartRbac(afterAll, { pipelines: { enabled: true } });
const newFixture = (t) => OperatorFixture.create(t, release, { memoryBytes: 2 ** 20, isScoped: true });
const large = "x".repeat(200_000);
const configMaps = { apiGroup: "", kind: "ConfigMap" };
const copying = (fixture, data, suffix = "-copy", role = "from") => [
  {
    name: "copy",
    sources: [fixture.source(role)],
    pipeline: { "@project": { metadata: namedAfterSource(suffix), data } },
    target: configMaps,
  },
];
const putLarge = (fixture, count, role = "from") =>
  Promise.all(Array.from({ length: count }, (_, n) => fixture.put(`n${n}`, role, { small: `s${n}`, large })));

describe.concurrent("a source's cache", () => {
  test("holds the data only of objects that are joined, and needs no right to get them", async (t) => {
    const fixture = await newFixture(t);
    await putLarge(fixture, 8);
    const account = await fixture.account("lister", [
      { group: "", resource: "configmaps", verbs: ["list", "watch"] },
      { group: "", resource: "secrets", verbs: allVerbs },
    ]);
    const stringData = { small: "$.ConfigMap.data.small", large: { "@hash": "$.ConfigMap.data.large" } };
    const joining = {
      name: "join",
      sources: [fixture.source("link", { as: "link" }), fixture.source("from")],
      pipeline: [
        { "@join": { "@eq": ["$.link.data.to", "$.ConfigMap.metadata.name"] } },
        { "@project": { metadata: { namespace: fixture.namespace, name: "out" }, stringData } },
      ],
      target: { apiGroup: "", kind: "Secret" },
    };
    await fixture.apply("o", [joining], account);
    await fixture.waitForReason("o", "Ready");
    const shows = (small) =>
      t.expect
        .poll(async () => (await admin.get(Secret, { namespace: fixture.namespace, name: "out" }))?.data?.small, {
          timeout: 30_000,
        })
        .toBe(btoa(small));

    await fixture.put("link", "link", { to: "n6" });
    await shows("s6");
    await fixture.put("link", "link", { to: "n7" });
    await shows("s7");
    await fixture.edit("n7", { data: { small: "new" } });
    await shows("new");

    const byName = fixture.proxy.lists("configmaps").flatMap(({ query }) => query.get("fieldSelector") ?? []);
    expect(byName.filter((selector) => /=n\d/.test(selector))).toEqual(["metadata.name=n6", "metadata.name=n7"]);
    const written = fixture.writes().flatMap(({ body }) => JSON.parse(body).data?.small ?? []);
    expect([...new Set(written)].map((value) => atob(value))).toEqual(["s6", "s7", "new"]);
  });

  test("serves Operators that read different fields, and an edit that reads more", async (t) => {
    const fixture = await newFixture(t);
    await putLarge(fixture, 8);
    const naming = { ...copying(fixture, { name: "$.metadata.name" })[0], target: { kind: "Names" } };
    await fixture.apply("names", [naming]);
    await fixture.waitForReason("names", "Ready");
    await fixture.apply("o", copying(fixture, { name: "$.metadata.name" }));
    await fixture.waitForReason("o", "Ready");
    const before = fixture.writes().length;

    await fixture.apply("o", copying(fixture, { name: "$.metadata.name", small: "$.data.small" }));

    await fixture.waitForReason("o", "Ready");
    await fixture.has("n7-copy", { name: "n7", small: "s7" });
    const bodies = fixture
      .writes()
      .slice(before)
      .filter(({ status }) => status !== 409);
    expect(bodies.map(({ body }) => JSON.parse(body).data?.small).sort()).toEqual(
      [0, 1, 2, 3, 4, 5, 6, 7].map((n) => `s${n}`),
    );
    const open = fixture.proxy.watches("configmaps").filter(({ query }) => query.get("labelSelector") === "role=from");
    expect(open.filter((one) => one.open && one.status === 200)).toHaveLength(1);
  });

  test("that outgrows the budget stops its controller alone, and keeps its targets", async (t) => {
    const fixture = await newFixture(t);
    await putLarge(fixture, 2);
    await fixture.apply("small", copying(fixture, { v: "$.data.small" }, "-small"));
    await fixture.apply("large", copying(fixture, { v: { "@hash": "$.data" } }, "-large"));
    await Promise.all([fixture.waitForReason("small", "Ready"), fixture.waitForReason("large", "Ready")]);

    await putLarge(fixture, 8);

    const message = /sources\[0\]: the configmaps that it reads need more than the 1 MiB .*; narrow the source/;
    await fixture.waitForReason("large", "NotReady", message);
    await fixture.has("n7-small", { v: "s7" });
    await fixture.stop();
    await fixture.start();
    await fixture.edit("n7", { data: { small: "new" } });
    await fixture.has("n7-small", { v: "new" });
    const names = (await admin.list(ConfigMap, { namespace: fixture.namespace })).map(({ metadata }) => metadata.name);
    expect(names).toEqual(expect.arrayContaining(["n0-large", "n1-large"]));
    expect(fixture.writes().filter(({ method }) => method === "DELETE")).toEqual([]);
  });
});
