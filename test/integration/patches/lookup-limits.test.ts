import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { afterAll, describe, expect, test } from "vitest";
import { identityOnly } from "../../../src/kube/cache/trim.ts";
import type { ClusterAccess } from "../../../src/kube/config/access.ts";
import { ConfigMap, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { listWithinLimit } from "../../../src/modules/patches/observe/cluster-reader.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { access, admin, grant, newNamespace, type Scenario } from "../../support/cluster/cluster.ts";
import type { Fault, RecordedRequest } from "../../support/cluster/fault-proxy.ts";
import { PatchFixture, readWrite } from "../../support/patches/fixture.ts";
import { follow, newClient, newInformers, newProxy } from "../../support/runtime/runtime.ts";

const release = await installChartRbac(afterAll, { accountPolicy: "Deny" });
const mebibyte = 2 ** 20;
const onConfigMaps = { group: "", resource: "configmaps", verbs: readWrite };
const range = (count: number): number[] => [...Array(count).keys()];

/** A proxy to the API server that counts the bytes which the server sends. */
async function metered(scenario: Scenario): Promise<{ access: ClusterAccess; bytes: number }> {
  const relay = createServer((near) => {
    const far = connect(Number(access.server.port), access.server.hostname);
    far.on("data", (chunk) => {
      meter.bytes += chunk.length;
    });
    near.pipe(far).pipe(near);
    for (const socket of [near, far]) socket.on("error", () => [near.destroy(), far.destroy()]);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  scenario.onTestFinished(() => void relay.close());
  const server = new URL(`https://127.0.0.1:${(relay.address() as AddressInfo).port}`);
  const meter = { access: { ...access, server }, bytes: 0 };
  return meter;
}

async function addTargets(fixture: PatchFixture, count: number, set = "a"): Promise<void> {
  await Promise.all(range(count).map((index) => fixture.put(`${set}-${index}`, {}, { labels: { set } })));
}

/** An entry for the targets of `set`, whose template has the namespace's Secrets as `$secrets`. */
function listing(fixture: PatchFixture, template = 'data: {count: "{{ len $secrets }}"}', set = "a"): object {
  return {
    targetObjectRef: { ...fixture.ref("ConfigMap"), labelSelector: { matchLabels: { set } } },
    patchTemplate: `{{ $secrets := (lookup "v1" "Secret" "${fixture.namespace}" "").items }}${template}`,
  };
}

async function allHave(fixture: PatchFixture, count: number, value: string): Promise<void> {
  await Promise.all(range(count).map((index) => fixture.waitForData(`a-${index}`, "count", value)));
}

function isLookup({ isList, path, as }: RecordedRequest): boolean {
  return isList && path.endsWith("/secrets") && as !== undefined;
}

function lookups(fixture: PatchFixture): number {
  return fixture.proxy.seen.filter(isLookup).length;
}

describe.concurrent("a large list", () => {
  test("is read no further than its limit, and refused once for all the targets", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    const { namespace } = fixture;
    const data = { text: "A".repeat(mebibyte) };
    const add = (index: number): unknown => admin.create(Secret, { metadata: { namespace, name: `s-${index}` }, data });
    await Promise.all(range(15).map(add));
    const meter = await metered(t);
    const client = newClient(t, meter.access);
    expect(await listWithinLimit(client, Secret, namespace)).toHaveLength(15);

    await Promise.all(range(9).map((index) => add(15 + index)));
    meter.bytes = 0;
    await expect(listWithinLimit(client, Secret, namespace)).rejects.toThrow("the list of secrets is over 16 MiB");
    expect(meter.bytes).toBeLessThan(20 * mebibyte);

    await addTargets(fixture, 8);
    // A failed target tries again later, and only the first round is counted.
    fixture.proxy.rule = (seen) => (fixture.requests("a-0", "GET").length > 1 && seen.as ? { status: 503 } : undefined);
    await fixture.apply("p", { e: listing(fixture) });
    await fixture.waitForReason("p", "RenderFailed");
    expect(fixture.proxy.seen.filter((seen) => isLookup(seen) && seen.status === 200).length).toBeLessThanOrEqual(2);
  });

  test("is read in smaller pages by a watch that keeps no content and cannot stream", async (t) => {
    const [namespace, proxy] = [await newNamespace(t), await newProxy(t)];
    const annotations = { copy: "A".repeat(250_000) };
    await Promise.all(
      range(40).map((index) => admin.create(Secret, { metadata: { namespace, name: `s-${index}`, annotations } })),
    );
    proxy.rule = ({ query }) => (query.has("sendInitialEvents") ? { status: 422 } : undefined);
    const source = { ...Secret, namespace, metadataOnly: true, trim: identityOnly() };
    const { informer } = await follow(newInformers(t, proxy.access), source);
    expect(informer.store.size).toBe(40);
    expect(Number(proxy.lists("secrets").at(-1)?.query.get("limit"))).toBeLessThan(40);
  });
});

describe.concurrent("a list that many targets look up", () => {
  test("is read about once for each change, and no template can change it for another", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    await Promise.all([addTargets(fixture, 20), fixture.putSecret("one", { kept: "1" })]);
    const template = `{{ $data := (first $secrets).data }}
data: {count: "{{ len $secrets }} {{ keys $data | join "," }}"}
{{ $_ := set $data "set" "x" }}{{ $_ := unset $data "kept" }}{{ $_ := merge $data (dict "merged" "x") }}`;
    await fixture.apply("p", { e: listing(fixture, template) });
    await allHave(fixture, 20, "1 kept");
    await fixture.waitForReason("p", "InSync");
    const before = lookups(fixture);
    await fixture.putSecret("two", {});
    await allHave(fixture, 20, "2 kept");
    expect(lookups(fixture) - before).toBeLessThanOrEqual(2);
  });

  test("is never older than a change, even for a target that first reads it after the change", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    await addTargets(fixture, 2);
    // a-1 is held until a-0 has been woken by the change, and a-0 is then held so that it makes no newer list.
    const hold = (what: string, isOver: () => boolean): Fault => ({
      beforeAnswer: () => until(what, isOver, { everyMs: 10 }),
    });
    let [isChanged, isWoken] = [false, false];
    fixture.proxy.rule = ({ method, path }) => {
      if (path.endsWith("/a-1")) return hold("a-0 to wake", () => isWoken);
      if (!isChanged || method !== "GET" || !path.endsWith("/a-0")) return undefined;
      isWoken = true;
      return hold("a-1 to be written", () => fixture.requests("a-1").length > 0);
    };
    await fixture.apply("p", { e: listing(fixture) });
    await fixture.waitForData("a-0", "count", "0");
    isChanged = true;
    await fixture.putSecret("late", {});
    await allHave(fixture, 2, "1");
    expect(fixture.requests("a-1")).toHaveLength(1);
  });

  test("reaches no other account, and no target that wakes after the permission is revoked", async (t) => {
    const fixture = await PatchFixture.create(t, release, { rules: [onConfigMaps] });
    const { namespace } = fixture;
    await admin.create(ServiceAccount, { metadata: { namespace, name: "other" } });
    const [revoke] = await Promise.all([
      grant(namespace, "patcher", [{ group: "", resource: "secrets", verbs: ["list", "watch"] }]),
      grant(namespace, "other", [onConfigMaps]),
      addTargets(fixture, 1),
      addTargets(fixture, 1, "b"),
    ]);
    // The permitted list begins after the other account's target has woken, so only the account keeps them apart.
    const isAnswered = (): boolean => fixture.proxy.seen.some((seen) => isLookup(seen) && seen.status === 200);
    const beforeAnswer = (): unknown => until("the permitted list", isAnswered, { everyMs: 10 });
    fixture.proxy.rule = ({ path }) => (path.endsWith("/b-0") ? { beforeAnswer } : undefined);
    await fixture.apply("other", { e: listing(fixture, undefined, "b") }, { serviceAccountRef: { name: "other" } });
    await until("the other target to be read", () => fixture.requests("b-0", "GET").length > 0);
    await fixture.apply("p", { e: listing(fixture) });
    await fixture.waitForData("a-0", "count", "0");
    await fixture.waitForReason("other", "Forbidden");
    expect(await fixture.data("b-0")).toBeUndefined();

    await revoke();
    await admin.create(ConfigMap, { metadata: { namespace, name: "a-1", labels: { set: "a" } } });
    await fixture.waitForReason("p", "Forbidden");
    expect(await fixture.data("a-1")).toBeUndefined();
  });
});
