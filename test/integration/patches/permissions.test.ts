import { afterAll, describe, expect, test } from "vitest";
import { stringifyJson } from "../../../src/formats/json.ts";
import { ConfigMap, Event, Lease, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { leaseName } from "../../../src/runtime/manager/leader-election.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, cli, cluster, grant, kubectl, newNamespace } from "../../support/cluster/cluster.ts";
import { startOperator } from "../../support/common/processes.ts";
import { defaultRules, PatchFixture, patchType, readWrite } from "../../support/patches/fixture.ts";
import { metricValue } from "../../support/runtime/runtime.ts";

const release = await installChartRbac(afterAll, { accountPolicy: "Deny" });
const newFixture = (t, options?) => PatchFixture.create(t, release, options);
const named = (resource, name, verbs) => ({ group: "", resource, name, verbs });
const copying = (fixture, target = "c") =>
  fixture.entry(target, "data: {k: {{ (index . 1).data.k | b64dec }} }", {
    sourceObjectRefs: [fixture.ref("Secret", "s")],
  });

describe.concurrent("a Patch has its account's permissions and no more", () => {
  test("a Role limited by names suffices, and its watches wake the Patch without holding content", async (t) => {
    const rules = [named("configmaps", "c", readWrite), named("secrets", "s", ["get", "list", "watch"])];
    const fixture = await newFixture(t, { rules });
    await Promise.all([fixture.put("c"), fixture.putSecret("s", { k: "one" })]);
    await Promise.all(Array.from({ length: 30 }, (_, index) => fixture.putSecret(`unrelated-${index}`, {})));
    await fixture.apply("p", { e: copying(fixture) });
    await fixture.waitForReason("p", "InSync");

    await fixture.putSecret("s", { k: "two" });
    await fixture.waitForData("c", "k", "two");

    const aboutObjects = fixture.proxy.seen.filter(({ path }) =>
      path.startsWith(`/api/v1/namespaces/${fixture.namespace}/`),
    );
    const users = aboutObjects.filter(({ path }) => /\/(secrets|configmaps)/.test(path)).map(({ as }) => as);
    expect(new Set(users)).toEqual(new Set([`system:serviceaccount:${fixture.namespace}:patcher`]));
    expect(metricValue(await fixture.operator.metrics(), "keelson_informer_objects", 'kind="Secret"')).toBe(1);
  });

  test.for(["revoking the Role", "deleting the account"])("%s stops reads and writes", async (how, t) => {
    const fixture = await newFixture(t);
    await Promise.all([fixture.put("c"), fixture.putSecret("s", { k: "one" })]);
    await fixture.apply("p", { e: copying(fixture) });
    await fixture.waitForReason("p", "InSync");

    if (how === "revoking the Role") {
      await fixture.revoke();
    } else {
      await admin.delete(ServiceAccount, { namespace: fixture.namespace, name: "patcher" });
      await fixture.waitForReason("p", "ServiceAccountNotFound");
    }
    fixture.proxy.seen.length = 0;
    await fixture.putSecret("s", { k: "two" });

    const { message } = await fixture.waitForReason(
      "p",
      how === "revoking the Role" ? "Forbidden" : "ServiceAccountNotFound",
    );
    await fixture.waitForIdle();
    expect(message).toMatch(/patcher is not allowed to get configmaps in namespace|no ServiceAccount/);
    expect(fixture.proxy.seen.filter(({ as, status }) => as && status < 300)).toEqual([]);
    expect(await fixture.data("c")).toEqual({ k: "one" });
  });

  test("when lost permissions return, every target is watched again", async (t) => {
    const fixture = await newFixture(t);
    await Promise.all([fixture.put("c"), fixture.put("d"), fixture.putSecret("s", { k: "one" })]);
    await fixture.apply("p", { e: { ...copying(fixture), targetObjectRef: fixture.ref("ConfigMap") } });
    await fixture.waitForReason("p", "InSync");
    await fixture.revoke();
    for (const watch of fixture.proxy.seen.filter(({ open, as }) => open && as)) watch.end();
    await fixture.waitForReason("p", "Forbidden", ({ summary }) => summary.e.matched === 0);

    await grant(fixture.namespace, "patcher", defaultRules);
    await fixture.putSecret("s", { k: "two" });

    for (const name of ["c", "d"]) await fixture.waitForData(name, "k", "two");
  });

  test("with no permission to watch, named objects are polled, and so is a list", async (t) => {
    const rules = [named("configmaps", "c", ["get", "patch"]), named("secrets", "s", ["get"])];
    const fixture = await newFixture(t, { rules, timing: { pollMs: 200 } });
    await Promise.all([fixture.put("c"), fixture.putSecret("s", { k: "one" })]);
    await fixture.apply("p", { e: copying(fixture) });
    await fixture.waitForReason("p", "InSync");
    await fixture.putSecret("s", { k: "two" });
    await fixture.waitForData("c", "k", "two");

    const targetObjectRef = { ...fixture.ref("ConfigMap"), labelSelector: { matchLabels: { many: "y" } } };
    await fixture.apply("many", { e: { targetObjectRef, patchTemplate: "data: {k: v}" } });
    expect((await fixture.waitForReason("many", "Forbidden")).message).toContain(
      "is not allowed to list configmaps in namespace",
    );
    await grant(fixture.namespace, "patcher", [{ group: "", resource: "configmaps", verbs: ["get", "list", "patch"] }]);
    await fixture.waitForReason("many", "InSync");
    await fixture.put("later", {}, { labels: { many: "y" } });
    await fixture.waitForData("later", "k", "v");
  });

  test("it gains nothing from another account's watch of the same objects", async (t) => {
    const fixture = await newFixture(t);
    await admin.create(ServiceAccount, { metadata: { namespace: fixture.namespace, name: "weak" } });
    await grant(fixture.namespace, "weak", defaultRules.slice(0, 1));
    await Promise.all([fixture.put("c"), fixture.put("d"), fixture.putSecret("s", { k: "hidden" })]);
    const allSecrets = { targetObjectRef: fixture.ref("Secret"), patchTemplate: "{}" };
    await fixture.apply("strong", { e: copying(fixture), allSecrets });
    await fixture.waitForReason("strong", "InSync");

    const lookup = fixture.entry("d", `data: {l: '{{ lookup "v1" "Secret" "${fixture.namespace}" "" | toJson }}'}`);
    await fixture.apply(
      "weak",
      { e: copying(fixture, "d"), allSecrets, lookup },
      { serviceAccountRef: { name: "weak" } },
    );

    const { summary, patchStatuses } = await fixture.waitForReason(
      "weak",
      "Forbidden",
      (now) => Object.keys(now.patchStatuses).length === 3,
    );
    expect(summary.allSecrets).toEqual({ matched: 0, inSync: 0, failed: 0 });
    expect(JSON.stringify(patchStatuses).match(/Forbidden: /g)).toHaveLength(3);
    expect(await fixture.data("d")).toBeUndefined();
  });

  test("an author needs permission to impersonate the account, and nobody can change the account", async (t) => {
    const namespace = await newNamespace(t);
    await grant(namespace, "author", [
      { group: "redhatcop.redhat.io", resource: "patches", verbs: ["create", "patch"] },
      named("serviceaccounts", "mine", ["impersonate"]),
    ]);
    const author = admin.with({ as: `system:serviceaccount:${namespace}:author` });
    const patchFor = (name, account) => ({
      metadata: { namespace, name },
      spec: { serviceAccountRef: account && { name: account } },
    });
    const refusal = (account) =>
      author.create(Patch, patchFor("p", account), { dryRun: true }).then(
        () => undefined,
        ({ message }) => message,
      );

    expect(await until("the policy", () => refusal("theirs"))).toContain('impersonate serviceaccounts "theirs"');
    expect(await refusal(undefined)).toContain('impersonate serviceaccounts "default"');
    const mine = await author.create(Patch, patchFor("p", "mine"));
    const theirs = await admin.create(Patch, patchFor("q", "theirs"));
    await expect(author.patch(Patch, theirs.metadata, "merge", { spec: { suspend: true } })).rejects.toThrow(
      "impersonate",
    );
    await author.patch(Patch, theirs.metadata, "merge", { metadata: { labels: { a: "b" } } });
    for (const spec of [{ serviceAccountRef: { name: "theirs" } }, { serviceAccountRef: null }, null])
      await expect(admin.patch(Patch, mine.metadata, "merge", { spec })).rejects.toThrow(
        ".spec.serviceAccountRef is immutable after creation",
      );
  });

  test("the roles that keelson patch rbac prints are enough", async (t) => {
    const fixture = await newFixture(t, { rules: [] });
    await Promise.all([fixture.put("c"), fixture.putSecret("s", { k: "one" })]);
    const uid = `data: {uid: {{ (lookup "v1" "Namespace" "" "${fixture.namespace}").metadata.uid | quote }} }`;
    const entries = { e: copying(fixture), uid: fixture.entry("c", uid) };

    const { stdout: input, stderr } = await cli(
      ["patch", "rbac", "-f", "-"],
      stringifyJson(fixture.manifest("p", entries)),
    );
    expect(stderr).toBe("");
    await kubectl(["apply", "--validate=strict", "-f", "-"], { input });
    await fixture.apply("p", entries);

    await fixture.waitForReason("p", "InSync");
    await fixture.putSecret("s", { k: "two" });
    await fixture.waitForData("c", "k", "two");
    const account = admin.with({ as: `system:serviceaccount:${fixture.namespace}:patcher` });
    await expect(account.list(Secret, { namespace: fixture.namespace })).rejects.toThrow("forbidden");
    await expect(account.get(ConfigMap, { namespace: fixture.namespace, name: "other" })).rejects.toThrow("forbidden");
  });
});

describe.concurrent("a bad template", () => {
  test("never puts a Secret's value in a status, an Event, a log or a metric", async (t) => {
    const fixture = await newFixture(t);
    const marker = "zq7marker";
    await Promise.all([fixture.put("c"), fixture.putSecret("s", { k: marker })]);
    const [plain, encoded] = ["((index . 1).data.k | b64dec)", "(index . 1).data.k"];
    const templates = (value) => [
      [`{{ fail ${value} }}`],
      [`{{ required ${value} nil }}`],
      [`{{ mustFromJson ${value} }}`],
      [`{{ mustToDate "2006" ${value} }}`],
      [`{{ mustRegexMatch (print "(" ${value}) "" }}`],
      [`{{ semver ${value} }}`],
      [`{{ index (list) ${value} }}`],
      [`{{ range ${value} }}{{ end }}`],
      [`{{ include ${value} . }}`],
      [`{{ tpl (print "{{ " ${value} " }}") . }}`],
      [`{{ lookup "v1" ${value} "" "" }}`],
      [`{{ lookup ${value} "Secret" "" "" }}`],
      [`{{ lookup "v1" "Pod" (lower ${value} | trimAll "=") ${value} }}`],
      [`data: [{{ ${value} }}: }`],
      [`data: *{{ ${value} }}`],
      [`data: !!int {{ ${value} }}`],
      [`{{ ${value} }}`],
      [`metadata: {labels: {k: "not {{ ${value} }}"}}`],
      [`data: {"not {{ ${value} }}": x}`],
      [`data: {k: [{{ ${value} }}]}`],
      [`immutable: {{ ${value} }}`, patchType.merge],
      [`{{ ${value} }}: x`, patchType.apply],
      [`metadata: {$patch: {{ ${value} }} }`],
      [`[{op: move, from: "/data/{{ ${value} }}", path: /data/x}]`, patchType.json],
      [`[{op: {{ ${value} }}, path: /data}]`, patchType.json],
    ];
    const all = [...templates(plain), ...templates(encoded)];
    const sourceObjectRefs = [fixture.ref("Secret", "s")];
    const entries = all.map(([template, patchType], index) => [
      `e${index}`,
      fixture.entry("c", template, { patchType, sourceObjectRefs }),
    ]);
    const namedBySecret = (name) => ({
      targetObjectRef: fixture.ref("Secret", "s"),
      sourceObjectRefs: [fixture.ref("ConfigMap", name)],
      patchTemplate: "{}",
    });
    entries.push(
      ["plainName", namedBySecret("{{ .data.k | b64dec }}")],
      ["encodedName", namedBySecret("{{ .data.k }}")],
    );

    // One Patch each, so that each failure is also an Event and a log line.
    await Promise.all(entries.map(([name, entry]) => fixture.apply(name.toLowerCase(), { e: entry })));
    const failed = await until("every Patch to fail", async () => {
      const patches = await admin.list(Patch, { namespace: fixture.namespace });
      const others = patches.filter(({ status }) => status?.summary.e.failed !== 1);
      if (others.length > 0) throw new Error(JSON.stringify(others.map(({ spec, status }) => [spec, status])));
      return patches;
    });
    const events = await until("every Event", async () => {
      const found = await admin.list(Event, { namespace: fixture.namespace });
      return found.length >= entries.length && found;
    });

    const told = JSON.stringify([
      failed.map(({ status }) => status),
      events,
      fixture.operator.log,
      await fixture.operator.metrics(),
    ]);
    expect(told).toContain("PatchRejected");
    expect(told.toLowerCase()).not.toMatch(new RegExp(`${marker}|${btoa(marker).toLowerCase()}`));
  });

  test("is refused at its limit, while other Patches proceed and the Lease is renewed", async (t) => {
    const fixture = await newFixture(t);
    await fixture.operator.stop();
    const operator = startOperator(cluster.kubeconfig, fixture.namespace, "--modules=patches", "--leader-elect");
    t.onTestFinished(() => operator.kill());
    await operator.logged("leading");
    await fixture.put("c");
    await Promise.all(
      Array.from({ length: 200 }, (_, index) => fixture.put(`t${index}`, {}, { labels: { many: "y" } })),
    );
    const greedy = {
      until: "{{ until 1000000000 }}",
      repeat: '{{ repeat 1000000000 "x" }}',
      recursion: '{{ define "r" }}{{ template "r" . }}{{ end }}{{ template "r" . }}',
      loops: "{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}",
      doubling: '{{ $s := "x" }}{{ range 64 }}{{ $s = cat $s $s }}{{ end }}',
    };
    for (const [name, template] of Object.entries(greedy))
      await fixture.apply(name, { e: fixture.entry("c", template) });
    for (const name of Object.keys(greedy))
      expect((await fixture.waitForReason(name, "RenderFailed")).message).toMatch(
        /line 1, column \d+: .*exceeds the limit/,
      );

    const targetObjectRef = { ...fixture.ref("ConfigMap"), labelSelector: { matchLabels: { many: "y" } } };
    const slow = {
      targetObjectRef,
      patchTemplate: '{{ range 100000 }}{{ range 100000 }}{{ $_ := sha256sum "x" }}{{ end }}{{ end }}',
    };
    await fixture.apply("flood", { a: slow, b: slow, c: slow });
    await fixture.waitForReason("flood", "RenderFailed");
    const lease = { namespace: fixture.namespace, name: leaseName("patches", [fixture.namespace]) };
    const renewed = async () => (await admin.get(Lease, lease)).spec.renewTime;
    const before = await renewed();
    await fixture.apply("good", { e: fixture.entry("c", "data: {k: v}") });

    await fixture.waitForReason("good", "InSync");
    await until("a renewal", async () => (await renewed()) !== before);
    expect((await fixture.get("flood")).status.summary.a.failed).toBeLessThan(200);
    expect(operator.child.exitCode).toBeNull();
  });
});
