import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { Event, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import { until } from "../../../tools/wait.ts";
import {
  admin,
  adminToken,
  grant,
  kubectl,
  newAccount,
  newNamespace,
  scratchFolder,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import { installRights } from "../../support/cluster/release.ts";
import { allVerbs, namedAfterSource, OperatorBench } from "../../support/pipelines/pipelines.ts";

const release = await installRights(afterAll, { pipelines: { enabled: true }, accountPolicy: "Deny" });
const newBench = (t, options?) => OperatorBench.create(t, release, options);
const configMaps = { apiGroup: "", kind: "ConfigMap" };
const onConfigMaps = { group: "", resource: "configmaps", verbs: allVerbs };
const onSecrets = { group: "", resource: "secrets", verbs: allVerbs };
const copying = (source, target, name = "copy") => ({
  name,
  sources: [source],
  pipeline: { "@project": { metadata: namedAfterSource(), data: "$.data" } },
  target,
});
const secretsOf = (bench) => ({
  apiGroup: "",
  kind: "Secret",
  namespace: bench.namespace,
  labelSelector: { matchLabels: { role: "from" } },
});
const putSecret = (bench, k) =>
  admin.apply(Secret, {
    metadata: { namespace: bench.namespace, name: "s", labels: { role: "from" } },
    data: { k: btoa(k) },
  });
const viewOf = (bench, operator) => ({ apiGroup: `${bench.nameOf(operator)}.view.dcontroller.io`, kind: "Shared" });

describe.concurrent("an Operator has its account's rights and no more", () => {
  test("one that may not read Secrets is NotReady, names the rule, and sees none, even beside one that may", async (t) => {
    const bench = await newBench(t);
    await putSecret(bench, "hidden");
    const [strong, weak] = [
      await bench.account("strong", [onConfigMaps, onSecrets]),
      await bench.account("weak", [onConfigMaps]),
    ];
    await bench.apply("strong", [copying(secretsOf(bench), { kind: "Private" })], strong);
    await bench.reaches("strong", "Ready");

    await bench.apply("weak", [copying(secretsOf(bench), configMaps)], weak);
    await bench.apply("default", [copying(secretsOf(bench), configMaps)]);

    const rule =
      /needs the rule \{"apiGroups":\[""\],"resources":\["secrets"\],"verbs":\["list","watch"\]\} in namespace/;
    for (const name of ["weak", "default"]) await bench.reaches(name, "NotReady", rule);
    expect(await bench.read("s-copy")).toBeUndefined();
    await grant(bench.namespace, "weak", [onSecrets]);
    await bench.has("s-copy", { k: "hidden" });
  });

  test("deleting the account stops it, and retracts nothing", async (t) => {
    const bench = await newBench(t);
    await bench.apply("o", [copying(bench.source("from"), configMaps)], await bench.account("a", [onConfigMaps]));
    await bench.put("a", "from", { k: "1" });
    await bench.has("a-copy", { k: "1" });

    await admin.delete(ServiceAccount, { namespace: bench.namespace, name: "a" });

    await bench.reaches("o", "NotReady", /there is no ServiceAccount/);
    await until("the watches to close", () => !bench.proxy.seen.some(({ open, as }) => open && as));
    expect((await bench.read("a-copy")).data).toEqual({ k: "1" });
  });

  test("an author needs the right to impersonate the account, the default one too", async (t) => {
    const namespace = await newNamespace(t);
    await grant(
      undefined,
      "author",
      [{ group: "dcontroller.io", resource: "operators", verbs: ["create"] }],
      namespace,
    );
    await grant(namespace, "author", [
      { group: "", resource: "serviceaccounts", verbs: ["impersonate"], name: "mine" },
    ]);
    const author = admin.with({ as: `system:serviceaccount:${namespace}:author` });
    const refusal = (serviceAccountRef) =>
      author
        .create(
          Operator,
          {
            metadata: { name: namespace },
            spec: { serviceAccountRef, controllers: [copying(configMaps, configMaps)] },
          },
          { dryRun: true },
        )
        .then(
          () => undefined,
          ({ message }) => message,
        );

    expect(await until("the policy", () => refusal(undefined))).toContain(
      `"keelson-pipelines" in namespace ${release.namespace}`,
    );
    expect(await refusal({ namespace: "kube-system", name: "mine" })).toContain('"mine" in namespace kube-system');
    expect(await refusal({ namespace, name: "mine" })).toBeUndefined();
  });

  test("a decoded Secret appears in no status, Event, log or metric", async (t) => {
    const bench = await newBench(t);
    const marker = "zq7marker";
    await putSecret(bench, marker);
    const value = "$.data.k";
    const metadata = namedAfterSource();
    const rows = [
      { metadata, data: { n: { "@int": value } } },
      { metadata, data: { n: { "@regexp": [{ "@concat": ["(", value] }, "x"] } } },
      { metadata, data: { n: { "@not": value } } },
      { metadata: { ...metadata, labels: { k: { "@concat": ["not ", value] } } } },
      { metadata: { ...metadata, name: { "@concat": ["Not_", value] } } },
      { metadata: { ...metadata, name: { "@concat": ["a/", value] } } },
      { metadata: { ...metadata, namespace: value } },
      { metadata, immutable: value },
      value,
    ];
    const controllers = rows.map((row, index) => ({
      name: `c${index}`,
      sources: [secretsOf(bench)],
      pipeline: { "@project": row },
      target: configMaps,
    }));
    await bench.apply("o", controllers, await bench.account("a", [onConfigMaps, onSecrets]));

    const { status } = await until("every controller to fail", async () => {
      const found = await bench.get("o");
      if (found.status.controllers.some(({ lastErrors }) => lastErrors === undefined))
        throw new Error(JSON.stringify(found.status));
      return found;
    });
    const events = await until("the Event", async () => {
      const all = (await admin.list(Event, { namespace: "default" })).filter(
        ({ involvedObject }) => involvedObject.name === bench.nameOf("o"),
      );
      return all.length > 0 && all;
    });

    const told = JSON.stringify([status, events, bench.operator.log, await bench.operator.metrics()]);
    expect(told).toContain("422 Invalid");
    expect(told).not.toMatch(new RegExp(`${marker}|${btoa(marker)}`));
  });
});

describe.concurrent("views across Operators", () => {
  test("a reader retracts nothing while the writer is edited, broken, gone or slow to start", async (t) => {
    const bench = await newBench(t);
    const producer = copying(bench.source("from"), { kind: "Shared" });
    await bench.put("a", "from", { k: "1" });
    await bench.apply("consumer", [copying(viewOf(bench, "producer"), configMaps)]);
    await bench.reaches("consumer", "NotReady", /waiting for Operator .*producer/);
    await bench.apply("producer", [producer]);
    await bench.has("a-copy-copy", { k: "1" });
    await bench.reaches("consumer", "Ready");
    const { metadata } = await bench.read("a-copy-copy");

    await bench.apply("producer", [{ ...producer, pipeline: { "@nope": 1 } }]);
    await bench.reaches("consumer", "NotReady", /waiting for controller copy/);
    await bench.delete("producer");
    await bench.reaches("consumer", "NotReady", /waiting for Operator/);
    bench.proxy.rule = ({ query }) => (query.get("labelSelector") === "role=from" ? { delayMs: 1000 } : undefined);
    await bench.apply("producer", [producer]);
    await bench.reaches("consumer", "Ready");
    await bench.stop();
    await bench.start();
    await bench.skipped(1);
    expect((await bench.read("a-copy-copy")).metadata).toEqual(metadata);

    await bench.remove("a");
    await bench.has("a-copy-copy", undefined);
  });

  test.for(["its own account", "the default account"])(
    "with %s, reading another account's view takes a right",
    async (who, t) => {
      const bench = await newBench(t);
      await bench.put("a", "from", { k: "1" });
      await bench.apply(
        "producer",
        [copying(bench.source("from"), { kind: "Shared" })],
        await bench.account("p", [onConfigMaps]),
      );
      const source = viewOf(bench, "producer");
      const isOwn = who === "its own account";
      await bench.apply(
        "consumer",
        [copying(source, configMaps)],
        isOwn ? await bench.account("c", [onConfigMaps]) : {},
      );

      await bench.reaches("consumer", "NotReady", /needs the rule .*view.dcontroller.io"\],"resources":\["shared"\]/);
      expect(await bench.read("a-copy-copy")).toBeUndefined();
      const right = { group: source.apiGroup, resource: "shared", verbs: ["list", "watch"] };
      await grant(undefined, isOwn ? "c" : "keelson-pipelines", [right], isOwn ? bench.namespace : release.namespace);

      await bench.has("a-copy-copy", { k: "1" });
    },
  );

  test("a writer that has no right to a view holds up none of its readers", async (t) => {
    const bench = await newBench(t);
    const own = [copying(bench.source("from"), { kind: "Shared" }), copying({ kind: "Shared" }, configMaps, "reader")];
    await bench.apply("victim", own, await bench.account("v", [onConfigMaps]));
    await bench.apply("other", [copying({ kind: "In" }, viewOf(bench, "victim"))], await bench.account("w", []));
    await bench.reaches("other", "NotReady", /access denied/);

    await bench.put("a", "from", { k: "1" });

    await bench.has("a-copy-copy", { k: "1" });
  });

  test("a row that named a forbidden namespace stops being an error when it is corrected", async (t) => {
    const bench = await newBench(t);
    const pipeline = { "@project": { metadata: { namespace: "$.data.to", name: "out" } } };
    await bench.put("a", "from", { to: "typo" });
    await bench.apply(
      "o",
      [{ ...copying(bench.source("from"), configMaps), pipeline }],
      await bench.account("a", [onConfigMaps]),
    );
    await bench.reaches("o", "NotReady", /in namespace typo/);

    await bench.put("a", "from", { to: bench.namespace });

    await bench.reaches("o", "Ready");
    expect(await bench.read("out")).toBeDefined();
  });

  test("kubectl reads a produced view, whose edits are undone, and fills an input view, whose loss deletes nothing", async (t) => {
    const path = await scratchFolder(t);
    const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
    const authority = await issueAuthority("test", validity);
    const { cert, key } = await issueLeaf(authority, { hosts: ["127.0.0.1"] }, validity);
    await Promise.all([writeFile(join(path, "tls.crt"), cert), writeFile(join(path, "tls.key"), key)]);
    const bench = await newBench(t, {
      viewAddress: { host: "127.0.0.1", port: 0 },
      webhooks: { certificate: { from: "folder", path } },
    });
    const asUser = async (token) => {
      const server = new URL(`https://127.0.0.1:${await until("the view server", () => bench.operator.port("view"))}`);
      const kubeconfig = await writeKubeconfig(t, { server, ca: authority.cert }, { token });
      return (args, input?) => kubectl(["--kubeconfig", kubeconfig, "-n", bench.namespace, ...args], { input });
    };
    const views = await asUser(await adminToken());
    const { apiGroup } = viewOf(bench, "o");
    await bench.put("a", "from", { k: "1" });
    await bench.apply("o", [
      copying(bench.source("from"), { kind: "Shared" }),
      copying({ kind: "Input" }, configMaps, "input"),
    ]);
    await bench.reaches("o", "Ready");

    const data = () => views(["get", `shared.${apiGroup}`, "a-copy", "-o=jsonpath={.data}"]);
    expect(await data()).toBe('{"k":"1"}');
    await views(["patch", `shared.${apiGroup}`, "a-copy", "--type=merge", "-p", '{"data":{"k":"edited","more":"x"}}']);
    await until("the repair", async () => (await data()) === '{"k":"1"}');
    await expect((await asUser("not-a-token"))(["get", `shared.${apiGroup}`])).rejects.toThrow(/logged in|credentials/);
    await expect(
      (await asUser(await newAccount(bench.namespace, "nobody", [])))(["get", `shared.${apiGroup}`]),
    ).rejects.toThrow("Forbidden");

    await views(
      ["create", "-f", "-"],
      JSON.stringify({ apiVersion: `${apiGroup}/v1alpha1`, kind: "Input", metadata: { name: "i" }, data: { k: "in" } }),
    );
    await bench.has("i-copy", { k: "in" });
    await bench.stop();
    await bench.start();
    await (await asUser(await adminToken()))(
      ["create", "-f", "-"],
      JSON.stringify({ apiVersion: `${apiGroup}/v1alpha1`, kind: "Input", metadata: { name: "j" } }),
    );
    await bench.has("j-copy", {});
    expect((await bench.read("i-copy")).data).toEqual({ k: "in" });
  });
});
