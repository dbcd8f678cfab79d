import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Secret } from "../../../src/kube/objects/kinds.ts";
import { Redkey, RedkeyConfig } from "../../../src/modules/redkey/api/kind.ts";
import { revisionSpecOf, withDefaults } from "../../../src/modules/redkey/api/revision-spec.ts";
import { admin, cli, helm, kubectl, newNamespace, scratchFolder } from "../../support/cluster/cluster.ts";

const persistent = { primaries: 3, ephemeral: false, storage: "2Gi" };

async function create(t, spec) {
  return admin.create(
    Redkey,
    { metadata: { namespace: await newNamespace(t), name: "cache" }, spec },
    { strict: true },
  );
}

const edit = ({ metadata }, spec) => admin.patch(Redkey, metadata, "merge", { spec });
const report = ({ metadata }, status) =>
  admin.patch(
    Redkey,
    metadata,
    "merge",
    { status: { phase: "Ready", nodes: {}, ...status } },
    { subresource: "status" },
  );
const scale = ({ metadata }, count) =>
  kubectl(["scale", "rk", metadata.name, "-n", metadata.namespace, `--replicas=${count}`]);

describe.concurrent("creation", () => {
  test("the examples are accepted, and plan says what they would make", async (t) => {
    const namespace = await newNamespace(t);
    const args = [
      "redkey",
      "plan",
      "-f",
      "examples/redkey/cache.yaml",
      "-f",
      "examples/redkey/sessions.yaml",
      "-n",
      namespace,
    ];
    const planned = { code: 0, stdout: expect.stringMatching(/cache.*create 6 pods.*sessions.*create 6 pods/s) };
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace, name: "sessions-password" },
      stringData: { password: "example" },
    };
    expect(await cli(args)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("REFUSED: there is no Secret sessions-password"),
    });
    expect(await cli([...args, "-f", "-"], JSON.stringify(secret))).toMatchObject(planned);
    await admin.create(Secret, secret);
    expect(await cli(args)).toMatchObject(planned);
  });

  test("the examples for production are planned to their end", async (t) => {
    const namespace = await newNamespace(t);
    for (const name of ["sessions-password", "edge-password", "catalog-admin", "catalog-shop", "catalog-reader"])
      await admin.create(Secret, { metadata: { namespace, name }, stringData: { password: "example" } });

    const { code, stdout } = await cli(["redkey", "plan", "-f", "examples/redkey", "-n", namespace]);

    expect(code, stdout).toBe(0);
    for (const step of [
      "back up to bucket",
      "6 Services for outside",
      "add Service jobs-read",
      "restore the keys",
      "set user shop, reader",
    ])
      expect(stdout).toContain(step);
    await kubectl(["create", "--dry-run=server", "-n", namespace, "-f", "examples/redkey"]);
  });

  test.for([
    [{ externalAccess: {} }, "needs auth.secret or users"],
    [{ externalAccess: {}, auth: { secret: "" }, users: [] }, "needs auth.secret or users"],
    [{ users: [{ name: "default", passwordSecret: "s", rules: "" }] }, "must not be default"],
    [{ users: [{ name: "a", passwordSecret: "s", rules: "~*\n>hunter2" }] }, "must hold no password"],
    [{ users: [{ name: "a b", passwordSecret: "s", rules: "" }] }, "should match"],
    [{ users: Array(2).fill({ name: "a", passwordSecret: "s", rules: "" }) }, "Duplicate value"],
    [{ mode: "replication" }, "must be 0 or 1"],
    [{ restoreFrom: { path: "p" } }, "give either backup, or s3 and path"],
    [{ backups: { keep: 0, s3: { bucket: "b", secret: "s" } } }, "greater than or equal to 1"],
    [{ backups: { s3: { bucket: "b", secret: "s", endpoint: "https://key:secret@s3.example.com" } } }, "should match"],
  ])("%j is refused", async ([spec, message], t) => {
    await expect(create(t, { primaries: 3, ...spec })).rejects.toThrow(message);
  });

  test("the chart passes the fields for production on", async (t) => {
    const values = {
      mode: "replication",
      tls: {},
      users: [{ name: "app", passwordSecret: "app", rules: "+@all" }],
      externalAccess: {},
      backups: { s3: { bucket: "b", secret: "s" } },
      restoreFrom: { backup: "earlier" },
    };
    const file = join(await scratchFolder(t), "values.json");
    await writeFile(file, JSON.stringify(values));
    const input = await helm(["template", "jobs", "charts/redkey", "-n", await newNamespace(t), "-f", file]);

    const { spec } = JSON.parse(await kubectl(["create", "--dry-run=server", "-o=json", "-f", "-"], { input }));

    expect(spec).toMatchObject({ ...values, primaries: 1, replicasPerPrimary: 1 });
  });

  test("the server's defaults are those that a file gets", async (t) => {
    expect((await create(t, { primaries: 3 })).spec).toEqual(withDefaults({ primaries: 3 }));
  });

  test("a revision has its own defaults, and stores whole what a Redkey hands on", async (t) => {
    const override = { statefulSet: { spec: { template: { spec: { future: [{ a: { b: 1 } }] } } } } };
    const redkey = await create(t, { ...persistent, override, resources: { limits: { cpu: 1, memory: "1Gi" } } });
    const stored = async (name, spec) =>
      (
        await admin.create(
          RedkeyConfig,
          { metadata: { namespace: redkey.metadata.namespace, name }, spec },
          { strict: true },
        )
      ).spec;
    const [least, full] = [{ sequence: 1, primaries: 3 }, revisionSpecOf(redkey.spec, 2)];

    expect(redkey.spec.override).toEqual(override);
    expect(await stored("a", least)).toEqual({
      ...least,
      mode: "cluster",
      replicasPerPrimary: 0,
      skipIfSuperseded: false,
    });
    expect(await stored("b", full)).toEqual(full);
  });

  test.for([
    [{}, /spec.primaries: Required/],
    [{ primaries: -1 }, /spec.primaries.*greater than or equal to 0/],
    [{ primaries: 3, replicasPerPrimary: -1 }, /spec.replicasPerPrimary.*greater than or equal to 0/],
    [{ primaries: 3, auth: { overlapSeconds: -1 } }, /overlapSeconds.*greater than or equal to 0/],
    [{ primaries: 3, resources: { limits: { memory: "1GB" } } }, /limits.memory/],
    [{ primaries: 3, upgradeStrategy: "Failover" }, /spec.upgradeStrategy.*replicasPerPrimary of at least 1/],
    [{ primaries: 3, storage: "1Gi" }, /spec.storage.*or leave both out/],
    [{ ...persistent, storage: undefined }, /spec.storage.*or leave both out/],
    [{ mode: "standalone", primaries: 2 }, /spec.primaries.*must be 0 or 1/],
    [{ mode: "standalone", primaries: 1, replicasPerPrimary: 1 }, /spec.replicasPerPrimary.*must be 0 in standalone/],
  ])("%j is refused", async ([spec, message], t) => {
    await expect(create(t, spec)).rejects.toThrow(message);
  });
});

describe.concurrent("updates", () => {
  test.for([
    ["mode", { mode: "standalone", primaries: 1 }],
    ["ephemeral", { ephemeral: true, storage: null }],
    ["storageClassName", { storageClassName: "fast" }],
    ["accessModes", { accessModes: ["ReadWriteMany"] }],
  ])("%s cannot change", async ([field, change], t) => {
    await expect(edit(await create(t, persistent), change)).rejects.toThrow(new RegExp(`spec.${field}.*cannot change`));
  });

  test("storage grows by its value, not its spelling, and never shrinks", async (t) => {
    const redkey = await create(t, persistent);

    for (const storage of ["2048Mi", "10Gi"]) expect((await edit(redkey, { storage })).spec.storage).toBe(storage);
    for (const storage of ["9Gi", "10G", "plenty"])
      await expect(edit(redkey, { storage })).rejects.toThrow("not shrink");
    await expect(edit(redkey, { storage: null })).rejects.toThrow("or leave both out");
  });

  test("storage that is not a quantity can be corrected", async (t) => {
    const redkey = await create(t, { ...persistent, storage: "1GB" });
    expect((await edit(redkey, { storage: "1Gi" })).spec.storage).toBe("1Gi");
  });

  test("a persistent cluster returns from 0 only to its last layout, and is free after that", async (t) => {
    const redkey = await create(t, { ...persistent, primaries: 0 });
    await report(redkey, { lastAppliedPrimaries: 3, lastAppliedReplicasPerPrimary: 1 });

    await expect(edit(redkey, { primaries: 4, replicasPerPrimary: 1 })).rejects.toThrow("lastAppliedPrimaries");
    await expect(edit(redkey, { primaries: 3 })).rejects.toThrow("lastAppliedReplicasPerPrimary");
    await edit(redkey, { replicasPerPrimary: 1 });
    await expect(scale(redkey, 4)).rejects.toThrow("lastAppliedPrimaries");
    await scale(redkey, 3);
    expect((await edit(redkey, { primaries: 5 })).spec.primaries).toBe(5);
  });

  test.for([
    ["a persistent cluster that never ran", persistent, undefined],
    ["an ephemeral cluster", {}, { lastAppliedPrimaries: 3 }],
  ])("%s leaves 0 for any size", async ([, spec, status], t) => {
    const redkey = await create(t, { ...spec, primaries: 0 });
    if (status) await report(redkey, status);

    expect((await edit(redkey, { primaries: 5, replicasPerPrimary: 2 })).spec.primaries).toBe(5);
  });

  test("kubectl scale sets the primaries, and the subresource reads the status", async (t) => {
    const redkey = await create(t, { primaries: 3 });
    const { name, namespace } = redkey.metadata;
    await report(redkey, { replicas: 3 });

    await scale(redkey, 5);

    expect((await admin.get(Redkey, redkey.metadata)).spec.primaries).toBe(5);
    const shown = JSON.parse(await kubectl(["get", "rk", name, "-n", namespace, "--subresource=scale", "-o", "json"]));
    expect(shown).toMatchObject({ spec: { replicas: 5 }, status: { replicas: 3 } });
  });
});
