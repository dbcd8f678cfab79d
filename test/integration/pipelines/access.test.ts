import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { Event, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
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
import { allVerbs, namedAfterSource, OperatorFixture } from "../../support/pipelines/pipelines.ts";

const release = await installChartRbac(afterAll, { pipelines: { enabled: true }, accountPolicy: "Deny" });
const newFixture = (t, options?) => OperatorFixture.create(t, release, options);
const configMaps = { apiGroup: "", kind: "ConfigMap" };
const onConfigMaps = { group: "", resource: "configmaps", verbs: allVerbs };
const onSecrets = { group: "", resource: "secrets", verbs: allVerbs };
const copying = (source, target, name = "copy") => ({
  name,
  sources: [source],
  pipeline: { "@project": { metadata: namedAfterSource(), data: "$.data" } },
  target,
});
const secretsOf = (fixture) => ({
  apiGroup: "",
  kind: "Secret",
  namespace: fixture.namespace,
  labelSelector: { matchLabels: { role: "from" } },
});
const putSecret = (fixture, k) =>
  admin.apply(Secret, {
    metadata: { namespace: fixture.namespace, name: "s", labels: { role: "from" } },
    data: { k: btoa(k) },
  });
const viewOf = (fixture, operator) => ({ apiGroup: `${fixture.nameOf(operator)}.view.dcontroller.io`, kind: "Shared" });

describe.concurrent("an Operator has its account's rights and no more", () => {
  test("an Operator that may not read Secrets is NotReady, names the rule, and sees none, even beside one that may", async (t) => {
    const fixture = await newFixture(t);
    await putSecret(fixture, "hidden");
    const [strong, weak] = [
      await fixture.account("strong", [onConfigMaps, onSecrets]),
      await fixture.account("weak", [onConfigMaps]),
    ];
    await fixture.apply("strong", [copying(secretsOf(fixture), { kind: "Private" })], strong);
    await fixture.waitForReason("strong", "Ready");

    await fixture.apply("weak", [copying(secretsOf(fixture), configMaps)], weak);
    await fixture.apply("default", [copying(secretsOf(fixture), configMaps)]);

    const rule =
      /needs the rule \{"apiGroups":\[""\],"resources":\["secrets"\],"verbs":\["list","watch"\]\} in namespace/;
    for (const name of ["weak", "default"]) await fixture.waitForReason(name, "NotReady", rule);
    expect(await fixture.read("s-copy")).toBeUndefined();
    await grant(fixture.namespace, "weak", [onSecrets]);
    await fixture.has("s-copy", { k: "hidden" });
  });

  test("deleting the account stops it, and retracts nothing", async (t) => {
    const fixture = await newFixture(t);
    await fixture.apply("o", [copying(fixture.source("from"), configMaps)], await fixture.account("a", [onConfigMaps]));
    await fixture.put("a", "from", { k: "1" });
    await fixture.has("a-copy", { k: "1" });

    await admin.delete(ServiceAccount, { namespace: fixture.namespace, name: "a" });

    await fixture.waitForReason("o", "NotReady", /there is no ServiceAccount/);
    await until("the watches to close", () => !fixture.proxy.seen.some(({ open, as }) => open && as));
    expect((await fixture.read("a-copy")).data).toEqual({ k: "1" });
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
    const fixture = await newFixture(t);
    const marker = "zq7marker";
    await putSecret(fixture, marker);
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
      sources: [secretsOf(fixture)],
      pipeline: { "@project": row },
      target: configMaps,
    }));
    await fixture.apply("o", controllers, await fixture.account("a", [onConfigMaps, onSecrets]));

    const { status } = await until("every controller to fail", async () => {
      const found = await fixture.get("o");
      if (found.status.controllers.some(({ lastErrors }) => lastErrors === undefined))
        throw new Error(JSON.stringify(found.status));
      return found;
    });
    const events = await until("the Event", async () => {
      const all = (await admin.list(Event, { namespace: "default" })).filter(
        ({ involvedObject }) => involvedObject.name === fixture.nameOf("o"),
      );
      return all.length > 0 && all;
    });

    const reported = JSON.stringify([status, events, fixture.operator.log, await fixture.operator.metrics()]);
    expect(reported).toContain("422 Invalid");
    expect(reported).not.toMatch(new RegExp(`${marker}|${btoa(marker)}`));
  });
});

describe.concurrent("views across Operators", () => {
  test("a reader retracts nothing while the writer is edited, broken, gone or slow to start", async (t) => {
    const fixture = await newFixture(t);
    const producer = copying(fixture.source("from"), { kind: "Shared" });
    await fixture.put("a", "from", { k: "1" });
    await fixture.apply("consumer", [copying(viewOf(fixture, "producer"), configMaps)]);
    await fixture.waitForReason("consumer", "NotReady", /waiting for Operator .*producer/);
    await fixture.apply("producer", [producer]);
    await fixture.has("a-copy-copy", { k: "1" });
    await fixture.waitForReason("consumer", "Ready");
    const { metadata } = await fixture.read("a-copy-copy");

    await fixture.apply("producer", [{ ...producer, pipeline: { "@nope": 1 } }]);
    await fixture.waitForReason("consumer", "NotReady", /waiting for controller copy/);
    await fixture.delete("producer");
    await fixture.waitForReason("consumer", "NotReady", /waiting for Operator/);
    fixture.proxy.rule = ({ query }) => (query.get("labelSelector") === "role=from" ? { delayMs: 1000 } : undefined);
    await fixture.apply("producer", [producer]);
    await fixture.waitForReason("consumer", "Ready");
    await fixture.stop();
    await fixture.start();
    await fixture.skipped(1);
    expect((await fixture.read("a-copy-copy")).metadata).toEqual(metadata);

    await fixture.remove("a");
    await fixture.has("a-copy-copy", undefined);
  });

  test.for(["its own account", "the default account"])(
    "with %s, reading another account's view takes a right",
    async (who, t) => {
      const fixture = await newFixture(t);
      await fixture.put("a", "from", { k: "1" });
      await fixture.apply(
        "producer",
        [copying(fixture.source("from"), { kind: "Shared" })],
        await fixture.account("p", [onConfigMaps]),
      );
      const source = viewOf(fixture, "producer");
      const isOwn = who === "its own account";
      await fixture.apply(
        "consumer",
        [copying(source, configMaps)],
        isOwn ? await fixture.account("c", [onConfigMaps]) : {},
      );

      await fixture.waitForReason(
        "consumer",
        "NotReady",
        /needs the rule .*view.dcontroller.io"\],"resources":\["shared"\]/,
      );
      expect(await fixture.read("a-copy-copy")).toBeUndefined();
      const right = { group: source.apiGroup, resource: "shared", verbs: ["list", "watch"] };
      await grant(undefined, isOwn ? "c" : "keelson-pipelines", [right], isOwn ? fixture.namespace : release.namespace);

      await fixture.has("a-copy-copy", { k: "1" });
    },
  );

  test("a writer that has no right to a view holds up none of its readers", async (t) => {
    const fixture = await newFixture(t);
    const own = [
      copying(fixture.source("from"), { kind: "Shared" }),
      copying({ kind: "Shared" }, configMaps, "reader"),
    ];
    await fixture.apply("victim", own, await fixture.account("v", [onConfigMaps]));
    await fixture.apply("other", [copying({ kind: "In" }, viewOf(fixture, "victim"))], await fixture.account("w", []));
    await fixture.waitForReason("other", "NotReady", /access denied/);

    await fixture.put("a", "from", { k: "1" });

    await fixture.has("a-copy-copy", { k: "1" });
  });

  test("a row that named a forbidden namespace stops being an error when it is corrected", async (t) => {
    const fixture = await newFixture(t);
    const pipeline = { "@project": { metadata: { namespace: "$.data.to", name: "out" } } };
    await fixture.put("a", "from", { to: "typo" });
    await fixture.apply(
      "o",
      [{ ...copying(fixture.source("from"), configMaps), pipeline }],
      await fixture.account("a", [onConfigMaps]),
    );
    await fixture.waitForReason("o", "NotReady", /in namespace typo/);

    await fixture.put("a", "from", { to: fixture.namespace });

    await fixture.waitForReason("o", "Ready");
    expect(await fixture.read("out")).toBeDefined();
  });

  test("kubectl reads a produced view, whose edits are undone, and fills an input view, whose loss deletes nothing", async (t) => {
    const path = await scratchFolder(t);
    const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
    const authority = await issueAuthority("test", validity);
    const { cert, key } = await issueLeaf(authority, { hosts: ["127.0.0.1"] }, validity);
    await Promise.all([writeFile(join(path, "tls.crt"), cert), writeFile(join(path, "tls.key"), key)]);
    const fixture = await newFixture(t, {
      viewAddress: { host: "127.0.0.1", port: 0 },
      webhooks: { certificate: { from: "folder", path } },
    });
    const asUser = async (token) => {
      const server = new URL(
        `https://127.0.0.1:${await until("the view server", () => fixture.operator.port("view"))}`,
      );
      const kubeconfig = await writeKubeconfig(t, { server, ca: authority.cert }, { token });
      return (args, input?) => kubectl(["--kubeconfig", kubeconfig, "-n", fixture.namespace, ...args], { input });
    };
    const views = await asUser(await adminToken());
    const { apiGroup } = viewOf(fixture, "o");
    await fixture.put("a", "from", { k: "1" });
    await fixture.apply("o", [
      copying(fixture.source("from"), { kind: "Shared" }),
      copying({ kind: "Input" }, configMaps, "input"),
    ]);
    await fixture.waitForReason("o", "Ready");

    const data = () => views(["get", `shared.${apiGroup}`, "a-copy", "-o=jsonpath={.data}"]);
    expect(await data()).toBe('{"k":"1"}');
    await views(["patch", `shared.${apiGroup}`, "a-copy", "--type=merge", "-p", '{"data":{"k":"edited","more":"x"}}']);
    await until("the repair", async () => (await data()) === '{"k":"1"}');
    await expect((await asUser("not-a-token"))(["get", `shared.${apiGroup}`])).rejects.toThrow(/logged in|credentials/);
    await expect(
      (await asUser(await newAccount(fixture.namespace, "nobody", [])))(["get", `shared.${apiGroup}`]),
    ).rejects.toThrow("Forbidden");

    await views(
      ["create", "-f", "-"],
      JSON.stringify({ apiVersion: `${apiGroup}/v1alpha1`, kind: "Input", metadata: { name: "i" }, data: { k: "in" } }),
    );
    await fixture.has("i-copy", { k: "in" });
    await fixture.stop();
    await fixture.start();
    await (await asUser(await adminToken()))(
      ["create", "-f", "-"],
      JSON.stringify({ apiVersion: `${apiGroup}/v1alpha1`, kind: "Input", metadata: { name: "j" } }),
    );
    await fixture.has("j-copy", {});
    expect((await fixture.read("i-copy")).data).toEqual({ k: "in" });
  });
});
