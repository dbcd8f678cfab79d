/** Steady work for each module, and what must hold of it afterwards. A step that an outage refuses is tried again. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Informers } from "../../../src/kube/cache/informers.ts";
import { ConfigMap, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import { Redkey } from "../../../src/modules/redkey/api/kind.ts";
import { nodeAddress } from "../../../tools/cluster/cluster.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, grant, kubectl, type Scenario } from "../../support/cluster/cluster.ts";
import type { RandomInt } from "../../support/common/seeded-random.ts";
import { App } from "../../support/migrations/app.ts";
import { RedkeyFixture } from "../../support/redkey/redkey-fixture.ts";
import { mutatedNamespace } from "./mutated-namespaces.ts";

export interface Workload {
  readonly everyMs: number;
  /** Its work is done by pods, whose effects a restore of etcd does not undo. */
  readonly hasPods?: boolean;
  step(): Promise<unknown>;
  /** Waits until Keelson has caught up with the steps so far. */
  settle?(): Promise<unknown>;
  /** Waits for convergence, rejects if anything went wrong, and resolves to what was done. */
  verify(): Promise<object>;
}

const converges = (what: string, check: () => Promise<void>): Promise<unknown> =>
  until(what, () => check().then(() => true), { timeoutMs: 180_000, everyMs: 1000 });

/**
 * Each migration and each new pod reports to a server in the test process, which outages of the cluster do not affect.
 */
export async function migrations(scenario: Scenario, randomInt: RandomInt): Promise<Workload> {
  const [namespace, reports, port] = [await mutatedNamespace(scenario), [] as string[], 7000];
  const server = createServer((request, response) => response.end(`${reports.push(request.url ?? "")}`));
  await once(server.listen(port, nodeAddress), "listening");
  scenario.onTestFinished(() => server.close());
  const script = (then: string): string[] => [
    "node",
    "-e",
    `const say = (what) => fetch("http://${nodeAddress}:${port}/" + process.env.RUN + "/" + what); ${then}`,
  ];
  const migrate = script('say("start").then(() => setTimeout(() => say("end").then(() => process.exit()), 3000))');
  const serve = script('say("serve"); process.on("SIGTERM", () => process.exit()); setInterval(() => {}, 1e6)');
  const apps = ["a", "b", "c", "d"].map((name) => ({ app: new App(namespace, name), round: 0 }));
  const release = (one: (typeof apps)[number]): Promise<unknown> => {
    const run = `${one.app.name}/${++one.round}`;
    return until("a release", () =>
      one.app.apply({
        profile: "generic",
        replicas: 1,
        annotations: { "migration-command": JSON.stringify(migrate), "migration-args": "[]", "migration-trigger": run },
        container: { command: serve, args: [], env: [{ name: "RUN", value: run }] },
      }),
    );
  };
  for (const one of apps) await release(one);
  const settle = async (): Promise<void> => {
    for (const { app, round } of apps) {
      await converges(`${app.name} to serve`, async () => assert(reports.includes(`/${app.name}/${round}/serve`)));
      await app.hasPods("1 ready");
    }
  };
  return {
    everyMs: 6000,
    hasPods: true,
    settle,
    step: () => release(apps[randomInt(apps.length)] as (typeof apps)[number]),
    async verify(): Promise<object> {
      await settle();
      for (const { app } of apps) {
        const runs = reports.filter((line) => line.startsWith(`/${app.name}/`) && !line.endsWith("/serve"));
        const started = new Set(runs.filter((line) => line.endsWith("/start")));
        const inTurn = [...started].flatMap((line) => [line, line.replace("start", "end")]);
        assert.deepEqual(runs, inTurn, "a migration overlapped another, ran twice or was cut short");
      }
      const early = reports.filter(
        (line, at) => line.endsWith("/serve") && !reports.slice(0, at).includes(line.replace("serve", "end")),
      );
      assert.deepEqual(early, [], "a pod started before its migration had ended");
      const count = (what: string): number => reports.filter((line) => line.endsWith(what)).length;
      return {
        releases: apps.reduce((sum, { round }) => sum + round, 0),
        migrations: count("/end"),
        pods: count("/serve"),
      };
    },
  };
}

const valuesIn = async (namespace: string, role: string): Promise<Record<string, string | undefined>> => {
  const all = await admin.list(ConfigMap, { namespace, labelSelector: { matchLabels: { role } } });
  return Object.fromEntries(all.map(({ metadata, data }) => [metadata.name.replace(`${role}-`, ""), data?.value]));
};
const put = (namespace: string, role: string, id: number, value: string): Promise<unknown> => {
  const metadata = { namespace, name: `${role}-${id}`, labels: { role } };
  return until("a write", () => admin.apply(ConfigMap, { metadata, data: { value } }, { force: true }));
};

/** Sources change and targets drift. */
export async function patches(scenario: Scenario, randomInt: RandomInt): Promise<Workload> {
  const [namespace, count] = [await mutatedNamespace(scenario), 100];
  await admin.create(ServiceAccount, { metadata: { namespace, name: "patcher" } });
  await grant(namespace, "patcher", [{ group: "", resource: "configmaps", verbs: ["get", "list", "watch", "patch"] }]);
  for (let id = 0; id < count; id++) for (const role of ["source", "target"]) await put(namespace, role, id, role);
  const configMaps = { apiVersion: "v1", kind: "ConfigMap", namespace };
  const copy = {
    targetObjectRef: { ...configMaps, labelSelector: { matchLabels: { role: "target" } } },
    sourceObjectRefs: [{ ...configMaps, name: '{{ .metadata.name | replace "target" "source" }}' }],
    patchTemplate: "data:\n  value: {{ (index . 1).data.value | quote }}",
  };
  const spec = { serviceAccountRef: { name: "patcher" }, deletionPolicy: "Revert", patches: { copy } };
  await admin.create(Patch, { metadata: { namespace, name: "copy" }, spec });
  let changes = 0;
  const settle = (): Promise<unknown> =>
    converges("the targets", async () =>
      assert.deepEqual(await valuesIn(namespace, "target"), await valuesIn(namespace, "source")),
    );
  return {
    settle,
    everyMs: 300,
    step: () => put(namespace, randomInt(10) === 0 ? "target" : "source", randomInt(count), `${++changes}`),
    async verify(): Promise<object> {
      await settle();
      assert.equal(Object.keys(await valuesIn(namespace, "target")).length, count);
      return { changes };
    },
  };
}

/** Sources come, change and go, and an Operator keeps a copy of each. No name is used twice. */
export async function pipelines(scenario: Scenario, randomInt: RandomInt): Promise<Workload> {
  const namespace = await mutatedNamespace(scenario);
  const live = Array.from({ length: 100 }, (_, id) => id);
  for (const id of live) for (const role of ["source", "bystander"]) await put(namespace, role, id, `${id}`);
  const unrelatedObjects = (): Promise<ConfigMap[]> =>
    admin.list(ConfigMap, { namespace, labelSelector: { matchLabels: { role: "bystander" } } });
  const before = await unrelatedObjects();
  const metadata = { namespace, name: { "@concat": ["copy-", "$.metadata.name"] }, labels: { role: "copy-source" } };
  const copy = {
    name: "copy",
    sources: [{ apiGroup: "", kind: "ConfigMap", namespace, labelSelector: { matchLabels: { role: "source" } } }],
    pipeline: [{ "@project": { metadata, data: { value: "$.data.value" } } }],
    target: { apiGroup: "", kind: "ConfigMap" },
  };
  await admin.create(Operator, { metadata: { name: "copy" }, spec: { controllers: [copy] } });
  const wronglyDeleted: string[] = [];
  const informers = new Informers(admin, { onListenerError: console.error });
  scenario.onTestFinished(() => informers.stop());
  const { informer } = informers.subscribe(
    { ...ConfigMap, namespace },
    {
      onChange: ({ type, object }): void => {
        const [, name] = /^copy-(.*)/.exec(object.metadata.name) ?? [];
        if (type === "deleted" && name && informer.store.get({ namespace, name })) wronglyDeleted.push(name);
      },
    },
  );
  const done = { changes: 0, replacements: 0 };
  const settle = (): Promise<unknown> =>
    converges("the copies", async () =>
      assert.deepEqual(await valuesIn(namespace, "copy-source"), await valuesIn(namespace, "source")),
    );
  return {
    settle,
    everyMs: 300,
    async step(): Promise<void> {
      const at = randomInt(live.length);
      if (randomInt(4) === 0) {
        const [gone] = live.splice(at, 1, live.length + done.replacements++);
        await until("a deletion", () =>
          admin.delete(ConfigMap, { namespace, name: `source-${gone}` }).then(() => true),
        );
      }
      await put(namespace, "source", live[at] ?? 0, `v${++done.changes}`);
    },
    async verify(): Promise<object> {
      await settle();
      assert.deepEqual([wronglyDeleted, await unrelatedObjects()], [[], before]);
      return done;
    },
  };
}

/** An in-memory Redkey with replicas, under a writing client. It is repeatedly scaled out, upgraded and scaled in. */
export async function redkey(scenario: Scenario): Promise<Workload> {
  const cache = new RedkeyFixture(await mutatedNamespace(scenario));
  await cache.create({ replicasPerPrimary: 1 });
  await cache.ready();
  await cache.startWriter();
  let [operations, primaries] = [0, 3];
  return {
    everyMs: 30_000,
    hasPods: true,
    settle: () => cache.ready(),
    async step(): Promise<void> {
      const { metadata, status } = await until("the Redkey", () => admin.get(Redkey, cache));
      if (status?.phase !== "Ready" || status.observedGeneration !== metadata.generation) return;
      const turn = operations++ % 3;
      primaries = turn === 2 ? 3 : 4;
      const change = turn === 1 ? { version: `${operations}` } : { primaries };
      await until("an edit", () => cache.edit(change).then(() => true));
    },
    async verify(): Promise<object> {
      await cache.ready();
      await cache.untilHealed(primaries, 1);
      const { acknowledged, errors, lost } = await cache.readBack();
      assert.equal(lost, 0, "acknowledged keys are lost");
      return { operations, acknowledged, errors };
    },
  };
}

/** A rollback that would erase a field is tried again and again. */
export async function guard(): Promise<Workload> {
  const rollBack = (): Promise<string> => kubectl(["apply", "-f", "examples/crd-rollback/old.yaml"]).catch(String);
  for (const file of ["new", "databases"])
    await until(file, () => kubectl(["apply", "-f", `examples/crd-rollback/${file}.yaml`]));
  const done = { refusedByGuard: 0, refusedByOutage: 0 };
  return {
    everyMs: 10_000,
    async step(): Promise<void> {
      const answer = await rollBack();
      assert.doesNotMatch(answer, /configured\n$/);
      done[answer.includes("would erase") ? "refusedByGuard" : "refusedByOutage"] += 1;
    },
    async verify(): Promise<object> {
      // Until a stalled connection has been replaced, the guard refuses because it cannot read the objects.
      await until("the guard to read the objects again", async () => (await rollBack()).includes("would erase"));
      assert.match(await kubectl(["get", "database/orders", "-o=json"]), /"backupSchedule": "/);
      return done;
    },
  };
}
