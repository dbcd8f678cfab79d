import { afterAll, describe, expect, test } from "vitest";
import { stringifyJson } from "../../../src/formats/json.ts";
import { ConfigMap, Event, Lease, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { leaseName } from "../../../src/runtime/manager/leader-election.ts";
import { until } from "../../../tools/wait.ts";
import { admin, cli, cluster, grant, kubectl, newNamespace } from "../../support/cluster/cluster.ts";
import { installRights } from "../../support/cluster/release.ts";
import { startOperator } from "../../support/common/processes.ts";
import { everyday, PatchBench, patchType, readWrite } from "../../support/patches/fixture.ts";
import { metricValue } from "../../support/runtime/runtime.ts";

const release = await installRights(afterAll, { accountPolicy: "Deny" });
const newBench = (t, options?) => PatchBench.create(t, release, options);
const named = (resource, name, verbs) => ({ group: "", resource, name, verbs });
const copying = (bench, target = "c") =>
  bench.entry(target, "data: {k: {{ (index . 1).data.k | b64dec }} }", {
    sourceObjectRefs: [bench.ref("Secret", "s")],
  });

describe.concurrent("a Patch has its account's rights and no more", () => {
  test("a Role limited by names suffices, and its watches wake the Patch without holding content", async (t) => {
    const rights = [named("configmaps", "c", readWrite), named("secrets", "s", ["get", "list", "watch"])];
    const bench = await newBench(t, { rights });
    await Promise.all([bench.put("c"), bench.putSecret("s", { k: "one" })]);
    await Promise.all(Array.from({ length: 30 }, (_, index) => bench.putSecret(`unrelated-${index}`, {})));
    await bench.apply("p", { e: copying(bench) });
    await bench.reaches("p", "InSync");

    await bench.putSecret("s", { k: "two" });
    await bench.has("c", "k", "two");

    const aboutObjects = bench.proxy.seen.filter(({ path }) =>
      path.startsWith(`/api/v1/namespaces/${bench.namespace}/`),
    );
    const users = aboutObjects.filter(({ path }) => /\/(secrets|configmaps)/.test(path)).map(({ as }) => as);
    expect(new Set(users)).toEqual(new Set([`system:serviceaccount:${bench.namespace}:patcher`]));
    expect(metricValue(await bench.operator.metrics(), "keelson_informer_objects", 'kind="Secret"')).toBe(1);
  });

  test.for(["revoking the Role", "deleting the account"])("%s stops reads and writes", async (how, t) => {
    const bench = await newBench(t);
    await Promise.all([bench.put("c"), bench.putSecret("s", { k: "one" })]);
    await bench.apply("p", { e: copying(bench) });
    await bench.reaches("p", "InSync");

    if (how === "revoking the Role") {
      await bench.revoke();
    } else {
      await admin.delete(ServiceAccount, { namespace: bench.namespace, name: "patcher" });
      await bench.reaches("p", "ServiceAccountNotFound");
    }
    bench.proxy.seen.length = 0;
    await bench.putSecret("s", { k: "two" });

    const { message } = await bench.reaches("p", how === "revoking the Role" ? "Forbidden" : "ServiceAccountNotFound");
    await bench.settled();
    expect(message).toMatch(/patcher is not allowed to get configmaps in namespace|no ServiceAccount/);
    expect(bench.proxy.seen.filter(({ as, status }) => as && status < 300)).toEqual([]);
    expect(await bench.data("c")).toEqual({ k: "one" });
  });

  test("when rights that were lost return, every target is followed again", async (t) => {
    const bench = await newBench(t);
    await Promise.all([bench.put("c"), bench.put("d"), bench.putSecret("s", { k: "one" })]);
    await bench.apply("p", { e: { ...copying(bench), targetObjectRef: bench.ref("ConfigMap") } });
    await bench.reaches("p", "InSync");
    await bench.revoke();
    for (const watch of bench.proxy.seen.filter(({ open, as }) => open && as)) watch.end();
    await bench.reaches("p", "Forbidden", ({ summary }) => summary.e.matched === 0);

    await grant(bench.namespace, "patcher", everyday);
    await bench.putSecret("s", { k: "two" });

    for (const name of ["c", "d"]) await bench.has(name, "k", "two");
  });

  test("with no right to watch, named objects are polled, and so is a list", async (t) => {
    const rights = [named("configmaps", "c", ["get", "patch"]), named("secrets", "s", ["get"])];
    const bench = await newBench(t, { rights, timing: { pollMs: 200 } });
    await Promise.all([bench.put("c"), bench.putSecret("s", { k: "one" })]);
    await bench.apply("p", { e: copying(bench) });
    await bench.reaches("p", "InSync");
    await bench.putSecret("s", { k: "two" });
    await bench.has("c", "k", "two");

    const targetObjectRef = { ...bench.ref("ConfigMap"), labelSelector: { matchLabels: { many: "y" } } };
    await bench.apply("many", { e: { targetObjectRef, patchTemplate: "data: {k: v}" } });
    expect((await bench.reaches("many", "Forbidden")).message).toContain(
      "is not allowed to list configmaps in namespace",
    );
    await grant(bench.namespace, "patcher", [{ group: "", resource: "configmaps", verbs: ["get", "list", "patch"] }]);
    await bench.reaches("many", "InSync");
    await bench.put("later", {}, { labels: { many: "y" } });
    await bench.has("later", "k", "v");
  });

  test("it gains nothing from another account's watch of the same objects", async (t) => {
    const bench = await newBench(t);
    await admin.create(ServiceAccount, { metadata: { namespace: bench.namespace, name: "weak" } });
    await grant(bench.namespace, "weak", everyday.slice(0, 1));
    await Promise.all([bench.put("c"), bench.put("d"), bench.putSecret("s", { k: "hidden" })]);
    const allSecrets = { targetObjectRef: bench.ref("Secret"), patchTemplate: "{}" };
    await bench.apply("strong", { e: copying(bench), allSecrets });
    await bench.reaches("strong", "InSync");

    const lookup = bench.entry("d", `data: {l: '{{ lookup "v1" "Secret" "${bench.namespace}" "" | toJson }}'}`);
    await bench.apply("weak", { e: copying(bench, "d"), allSecrets, lookup }, { serviceAccountRef: { name: "weak" } });

    const { summary, patchStatuses } = await bench.reaches(
      "weak",
      "Forbidden",
      (now) => Object.keys(now.patchStatuses).length === 3,
    );
    expect(summary.allSecrets).toEqual({ matched: 0, inSync: 0, failed: 0 });
    expect(JSON.stringify(patchStatuses).match(/Forbidden: /g)).toHaveLength(3);
    expect(await bench.data("d")).toBeUndefined();
  });

  test("an author needs the right to impersonate the account, and nobody can change the account", async (t) => {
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
    const bench = await newBench(t, { rights: [] });
    await Promise.all([bench.put("c"), bench.putSecret("s", { k: "one" })]);
    const uid = `data: {uid: {{ (lookup "v1" "Namespace" "" "${bench.namespace}").metadata.uid | quote }} }`;
    const entries = { e: copying(bench), uid: bench.entry("c", uid) };

    const { stdout: input, stderr } = await cli(
      ["patch", "rbac", "-f", "-"],
      stringifyJson(bench.manifest("p", entries)),
    );
    expect(stderr).toBe("");
    await kubectl(["apply", "--validate=strict", "-f", "-"], { input });
    await bench.apply("p", entries);

    await bench.reaches("p", "InSync");
    await bench.putSecret("s", { k: "two" });
    await bench.has("c", "k", "two");
    const account = admin.with({ as: `system:serviceaccount:${bench.namespace}:patcher` });
    await expect(account.list(Secret, { namespace: bench.namespace })).rejects.toThrow("forbidden");
    await expect(account.get(ConfigMap, { namespace: bench.namespace, name: "other" })).rejects.toThrow("forbidden");
  });
});

describe.concurrent("a bad template", () => {
  test("never puts a Secret's value in a status, an Event, a log or a metric", async (t) => {
    const bench = await newBench(t);
    const marker = "zq7marker";
    await Promise.all([bench.put("c"), bench.putSecret("s", { k: marker })]);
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
    const sourceObjectRefs = [bench.ref("Secret", "s")];
    const entries = all.map(([template, patchType], index) => [
      `e${index}`,
      bench.entry("c", template, { patchType, sourceObjectRefs }),
    ]);
    const namedBySecret = (name) => ({
      targetObjectRef: bench.ref("Secret", "s"),
      sourceObjectRefs: [bench.ref("ConfigMap", name)],
      patchTemplate: "{}",
    });
    entries.push(
      ["plainName", namedBySecret("{{ .data.k | b64dec }}")],
      ["encodedName", namedBySecret("{{ .data.k }}")],
    );

    // One Patch each, so that each failure is also an Event and a log line.
    await Promise.all(entries.map(([name, entry]) => bench.apply(name.toLowerCase(), { e: entry })));
    const failed = await until("every Patch to fail", async () => {
      const patches = await admin.list(Patch, { namespace: bench.namespace });
      const others = patches.filter(({ status }) => status?.summary.e.failed !== 1);
      if (others.length > 0) throw new Error(JSON.stringify(others.map(({ spec, status }) => [spec, status])));
      return patches;
    });
    const events = await until("every Event", async () => {
      const found = await admin.list(Event, { namespace: bench.namespace });
      return found.length >= entries.length && found;
    });

    const told = JSON.stringify([
      failed.map(({ status }) => status),
      events,
      bench.operator.log,
      await bench.operator.metrics(),
    ]);
    expect(told).toContain("PatchRejected");
    expect(told.toLowerCase()).not.toMatch(new RegExp(`${marker}|${btoa(marker).toLowerCase()}`));
  });

  test("is refused at its limit, while other Patches proceed and the Lease is renewed", async (t) => {
    const bench = await newBench(t);
    await bench.operator.stop();
    const operator = startOperator(cluster.kubeconfig, bench.namespace, "--modules=patches", "--leader-elect");
    t.onTestFinished(() => operator.kill());
    await operator.logged("leading");
    await bench.put("c");
    await Promise.all(Array.from({ length: 200 }, (_, index) => bench.put(`t${index}`, {}, { labels: { many: "y" } })));
    const greedy = {
      until: "{{ until 1000000000 }}",
      repeat: '{{ repeat 1000000000 "x" }}',
      recursion: '{{ define "r" }}{{ template "r" . }}{{ end }}{{ template "r" . }}',
      loops: "{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}",
      doubling: '{{ $s := "x" }}{{ range 64 }}{{ $s = cat $s $s }}{{ end }}',
    };
    for (const [name, template] of Object.entries(greedy)) await bench.apply(name, { e: bench.entry("c", template) });
    for (const name of Object.keys(greedy))
      expect((await bench.reaches(name, "RenderFailed")).message).toMatch(/line 1, column \d+: .*exceeds the limit/);

    const targetObjectRef = { ...bench.ref("ConfigMap"), labelSelector: { matchLabels: { many: "y" } } };
    const slow = {
      targetObjectRef,
      patchTemplate: '{{ range 100000 }}{{ range 100000 }}{{ $_ := sha256sum "x" }}{{ end }}{{ end }}',
    };
    await bench.apply("flood", { a: slow, b: slow, c: slow });
    await bench.reaches("flood", "RenderFailed");
    const lease = { namespace: bench.namespace, name: leaseName("patches", [bench.namespace]) };
    const renewed = async () => (await admin.get(Lease, lease)).spec.renewTime;
    const before = await renewed();
    await bench.apply("good", { e: bench.entry("c", "data: {k: v}") });

    await bench.reaches("good", "InSync");
    await until("a renewal", async () => (await renewed()) !== before);
    expect((await bench.get("flood")).status.summary.a.failed).toBeLessThan(200);
    expect(operator.child.exitCode).toBeNull();
  });
});
