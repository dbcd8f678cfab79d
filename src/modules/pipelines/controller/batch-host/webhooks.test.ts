/** Controllers whose objects the server stores in another form than they were sent in. */
import { expect, test } from "vitest";
import { ApiError } from "../../../../kube/errors.ts";
import { KnownKinds } from "../../../../kube/objects/known-kinds.ts";
import { MemoryCluster } from "../../cluster/memory-cluster.ts";
import { Simulation } from "../../preview/simulation.ts";

const metadata = { namespace: "default", name: "a" };
const source = (image) => ({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { image } });
const mirror = (container) => ({ ...container, image: `mirror/${container.image}` });
const unlimit = ({ resources: _, ...container }) => container;
const round = (container) => ({ ...container, resources: { limits: { cpu: "334m" } } });
const targets = {
  Pod: { apiGroup: "", kind: "Pod" },
  "immutable Pod": { apiGroup: "", kind: "Pod" },
  "Pod to recreate": { apiGroup: "", kind: "Pod", recreate: true },
};

/** `onCreate` is a webhook that sees each container of a new pod, and no update. */
function admitting(t, target, onCreate) {
  const cluster = new MemoryCluster(new KnownKinds([]), (one) => one);
  const [create, patch] = [cluster.create.bind(cluster), cluster.patch.bind(cluster)];
  cluster.create = async (kind, pod) =>
    create(kind, { ...pod, spec: { containers: pod.spec.containers.map(onCreate) } });
  cluster.patch = async (kind, pod, body, options) => {
    if (body.spec && target !== "Pod") throw new ApiError("patch", 422, "spec: field is immutable");
    return patch(kind, pod, body, options);
  };
  cluster.put(source("app:1"));
  const containers = [{ name: "c", image: "$.data.image", resources: { limits: { cpu: 0.3333 } } }];
  const controller = {
    name: "c",
    sources: [{ apiGroup: "", kind: "ConfigMap" }],
    pipeline: [{ "@project": { metadata, spec: { containers } } }],
    target: targets[target],
  };
  let simulation: Simulation;
  t.onTestFinished(() => simulation.close());
  const settle = async () => {
    for (const ms of [1000, 5000, 60_000]) await simulation.advance(ms);
  };
  return {
    cluster,
    settle,
    restart: () => {
      simulation?.close();
      simulation = new Simulation([], { startMs: 0, scope: "all", clusterFor: () => cluster });
      simulation.host.set({ name: "o", digestKey: "o", controllers: [controller], onChange() {}, recordEvent() {} });
      return settle();
    },
    pod: () => cluster.all({ apiVersion: "v1", kind: "Pod" })[0],
    errors: () => simulation.host.controllerStates("o").flatMap(({ errors }) => errors),
  };
}

const webhooks = [
  ["mirrors its image", mirror, []],
  ["rounds its limit", round, []],
  ["removes its limit", unlimit, [expect.stringContaining("does not store spec.containers[name=c].resources")]],
];

test.for(Object.keys(targets).flatMap((target) => webhooks.map((webhook) => [target, ...webhook])))(
  "the %s stays as it was stored by a webhook that %s, across a restart",
  async ([target, , onCreate, expected], t) => {
    const { cluster, restart, pod, errors } = admitting(t, target, onCreate);
    const sent = { name: "c", image: "app:1", resources: { limits: { cpu: 0.3333 } } };

    await restart();
    const [first, writes] = [pod(), cluster.writes];
    expect([first.spec.containers, errors()]).toEqual([[onCreate(sent)], expected]);
    await restart();

    expect([pod(), cluster.writes, errors()]).toEqual([first, writes, expected]);
  },
);

test("a rewritten value is sent again when the row changes it, or someone else does", async (t) => {
  const { cluster, restart, settle, pod } = admitting(t, "Pod", mirror);
  await restart();

  cluster.put({ ...pod(), spec: { containers: [{ ...pod().spec.containers[0], image: "stray" }] } });
  await settle();
  expect(pod().spec.containers[0].image).toBe("app:1");

  cluster.put(source("app:2"));
  await settle();
  expect(pod().spec.containers[0].image).toBe("app:2");
});

test.for(Object.keys(targets))(
  "the %s stays as it was stored, though the reply to its creation was lost",
  async (target, t) => {
    const { cluster, restart, pod, errors } = admitting(t, target, mirror);
    const create = cluster.create;
    cluster.create = (...args) => create(...args).then(() => Promise.reject(new ApiError("create", 504, "timed out")));

    await restart();
    await restart();

    expect([pod().spec.containers[0].image, cluster.writes > 2, errors()]).toEqual(["mirror/app:1", false, []]);
  },
);
