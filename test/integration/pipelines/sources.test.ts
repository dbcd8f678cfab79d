import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Secret } from "../../../src/kube/objects/kinds.ts";
import { admin } from "../../support/cluster/cluster.ts";
import { installRights } from "../../support/cluster/release.ts";
import { allVerbs, namedAfterSource, OperatorBench } from "../../support/pipelines/pipelines.ts";

const release = await installRights(afterAll, { pipelines: { enabled: true } });
const newBench = (t) => OperatorBench.create(t, release, { memoryBytes: 2 ** 20, isScoped: true });
const large = "x".repeat(200_000);
const configMaps = { apiGroup: "", kind: "ConfigMap" };
const copying = (bench, data, suffix = "-copy", role = "from") => [
  {
    name: "copy",
    sources: [bench.source(role)],
    pipeline: { "@project": { metadata: namedAfterSource(suffix), data } },
    target: configMaps,
  },
];
const putLarge = (bench, count, role = "from") =>
  Promise.all(Array.from({ length: count }, (_, n) => bench.put(`n${n}`, role, { small: `s${n}`, large })));

describe.concurrent("a source's cache", () => {
  test("holds the data only of objects that are joined, and needs no right to get them", async (t) => {
    const bench = await newBench(t);
    await putLarge(bench, 8);
    const account = await bench.account("lister", [
      { group: "", resource: "configmaps", verbs: ["list", "watch"] },
      { group: "", resource: "secrets", verbs: allVerbs },
    ]);
    const stringData = { small: "$.ConfigMap.data.small", large: { "@hash": "$.ConfigMap.data.large" } };
    const joining = {
      name: "join",
      sources: [bench.source("link", { as: "link" }), bench.source("from")],
      pipeline: [
        { "@join": { "@eq": ["$.link.data.to", "$.ConfigMap.metadata.name"] } },
        { "@project": { metadata: { namespace: bench.namespace, name: "out" }, stringData } },
      ],
      target: { apiGroup: "", kind: "Secret" },
    };
    await bench.apply("o", [joining], account);
    await bench.reaches("o", "Ready");
    const shows = (small) =>
      t.expect
        .poll(async () => (await admin.get(Secret, { namespace: bench.namespace, name: "out" }))?.data?.small, {
          timeout: 30_000,
        })
        .toBe(btoa(small));

    await bench.put("link", "link", { to: "n6" });
    await shows("s6");
    await bench.put("link", "link", { to: "n7" });
    await shows("s7");
    await bench.edit("n7", { data: { small: "new" } });
    await shows("new");

    const byName = bench.proxy.lists("configmaps").flatMap(({ query }) => query.get("fieldSelector") ?? []);
    expect(byName.filter((selector) => /=n\d/.test(selector))).toEqual(["metadata.name=n6", "metadata.name=n7"]);
    const written = bench.writes().flatMap(({ body }) => JSON.parse(body).data?.small ?? []);
    expect([...new Set(written)].map((value) => atob(value))).toEqual(["s6", "s7", "new"]);
  });

  test("serves Operators that read different fields, and an edit that reads more", async (t) => {
    const bench = await newBench(t);
    await putLarge(bench, 8);
    const naming = { ...copying(bench, { name: "$.metadata.name" })[0], target: { kind: "Names" } };
    await bench.apply("names", [naming]);
    await bench.reaches("names", "Ready");
    await bench.apply("o", copying(bench, { name: "$.metadata.name" }));
    await bench.reaches("o", "Ready");
    const before = bench.writes().length;

    await bench.apply("o", copying(bench, { name: "$.metadata.name", small: "$.data.small" }));

    await bench.reaches("o", "Ready");
    await bench.has("n7-copy", { name: "n7", small: "s7" });
    const bodies = bench
      .writes()
      .slice(before)
      .filter(({ status }) => status !== 409);
    expect(bodies.map(({ body }) => JSON.parse(body).data?.small).sort()).toEqual(
      [0, 1, 2, 3, 4, 5, 6, 7].map((n) => `s${n}`),
    );
    const open = bench.proxy.watches("configmaps").filter(({ query }) => query.get("labelSelector") === "role=from");
    expect(open.filter((one) => one.open && one.status === 200)).toHaveLength(1);
  });

  test("that outgrows the budget stops its controller alone, and keeps its targets", async (t) => {
    const bench = await newBench(t);
    await putLarge(bench, 2);
    await bench.apply("small", copying(bench, { v: "$.data.small" }, "-small"));
    await bench.apply("large", copying(bench, { v: { "@hash": "$.data" } }, "-large"));
    await Promise.all([bench.reaches("small", "Ready"), bench.reaches("large", "Ready")]);

    await putLarge(bench, 8);

    const message = /sources\[0\]: the configmaps that it reads need more than the 1 MiB .*; narrow the source/;
    await bench.reaches("large", "NotReady", message);
    await bench.has("n7-small", { v: "s7" });
    await bench.stop();
    await bench.start();
    await bench.edit("n7", { data: { small: "new" } });
    await bench.has("n7-small", { v: "new" });
    const names = (await admin.list(ConfigMap, { namespace: bench.namespace })).map(({ metadata }) => metadata.name);
    expect(names).toEqual(expect.arrayContaining(["n0-large", "n1-large"]));
    expect(bench.writes().filter(({ method }) => method === "DELETE")).toEqual([]);
  });
});
