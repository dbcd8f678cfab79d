import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ApiError } from "../../../kube/errors.ts";
import { decide } from "../decide/decide.ts";
import {
  app,
  ended,
  fga,
  jobOf,
  nowMs,
  observedFrom,
  planOf,
  recordOf,
  settings,
  stateOf,
  withMeta,
} from "../decide/fixtures.test-support.ts";
import { act } from "./act.ts";
import { KeyedMutex } from "./keyed-mutex.ts";
import { RefusedWriteTracker } from "./refused-write-tracker.ts";

beforeEach(() => vi.useFakeTimers({ now: nowMs, toFake: ["Date"] }));
afterEach(() => vi.useRealTimers());

/** A namespace in memory, with a quota on ConfigMaps. `admit` may throw. `published` is all that others get to read. */
function namespaceWith(...initial) {
  const objects = new Map(initial.map((one) => [one.metadata.name, one]));
  const all = (kind) => [...objects.values()].filter((one) => one.kind === kind);
  const namespace = { objects, all, limit: undefined, mayReadQuota: true, admit() {}, published: [] };
  const write = async (verb, { kind }, object, { dryRun } = {}) => {
    const { name } = object.metadata;
    const action = `${verb} ${kind} shop/${name}`;
    namespace.admit(action, object);
    if (verb === "create" && kind === "ConfigMap" && all(kind).length >= namespace.limit)
      throw new ApiError(action, 403, { message: "exceeded quota: few" });
    const stored = withMeta({ ...object, kind }, { uid: `${name}-uid` });
    if (!dryRun) objects.set(name, stored);
    return stored;
  };
  const client = {
    create: (...request) => write("create", ...request),
    update: (...request) => write("update", ...request),
    patch: async (_kind, _ref, _type, patch) => void namespace.published.push(patch),
    async list({ kind }) {
      if (kind !== "ResourceQuota") return all(kind);
      if (!namespace.mayReadQuota) throw new ApiError("list ResourceQuota", 403, {});
      const [hard, used] = [namespace.limit, all("ConfigMap").length].map((count) => ({ configmaps: `${count}` }));
      return namespace.limit === undefined ? [] : [{ metadata: { name: "few" }, status: { hard, used } }];
    },
  };
  const publish = (...what) => void namespace.published.push(what);
  const cache = { byIndex: (_, index, key) => all("ConfigMap").filter((one) => index(one).includes(key)) };
  const context = {
    client,
    cache,
    locks: new KeyedMutex(),
    log: { info: publish, warn: publish },
    recordEvent: publish,
    onJob() {},
  };
  const refusals = new Map();
  /** Resolves to the last report. */
  namespace.run = async (workload) => {
    const { name } = workload.metadata;
    const [record, state, job] = ["migration-status", "migration-state", "migrate"].map((end) =>
      objects.get(`${name}-${end}`),
    );
    const observed = observedFrom({ workload, record, state, job });
    if (!refusals.has(name)) refusals.set(name, new RefusedWriteTracker());
    const reports = [];
    const actContext = { ...context, refusals: refusals.get(name), onReport: (report) => reports.push(report) };
    await act(observed, decide(observed, settings, nowMs), settings, actContext).catch((error) => {
      if (error instanceof TypeError) throw error;
      publish(error.message);
    });
    vi.advanceTimersByTime(1000);
    return reports.at(-1);
  };
  return namespace;
}

const named = (name) => withMeta(app(name), { name, uid: name });
const refuseRecord = (action) => {
  if (action.endsWith("-status")) throw new ApiError(action, 403, {});
};

test.each([
  ["a first migration", app(), []],
  ["a later one", app("2"), [recordOf(app("1"))]],
  ["OpenFGA's", fga(), []],
])("a success whose record is refused outlasts its Job: %s", async (_, workload, before) => {
  const namespace = namespaceWith(...before, stateOf(workload), jobOf(workload, ended("Complete")));
  namespace.admit = refuseRecord;
  await namespace.run(workload);
  namespace.objects.delete("web-migrate");
  expect(await namespace.run(workload)).toMatchObject({ reason: "MigrationWriteRefused" });

  namespace.admit = () => {};
  await namespace.run(workload);

  expect(await namespace.run(workload)).toMatchObject({ reason: "MigrationSucceeded" });
  const undisturbed = namespaceWith(...before, stateOf(workload), jobOf(workload, ended("Complete")));
  await undisturbed.run(workload);
  const stored = ({ objects }) => [
    objects.get("web-migration-status"),
    objects.get("web-migration-state").data.history,
  ];
  expect(stored(namespace)).toEqual(stored(undisturbed));
  expect(namespace.objects.get("web-migration-state").data.started).toBeUndefined();
  expect(namespace.all("Job")).toEqual([]);
});

test("an after-command that succeeds while the record is refused still retires the older releases", async () => {
  const workload = app("2", { "migration-after-args": ["contract"] });
  const job = jobOf(workload, ended("Complete"));
  const after = withMeta(job, { annotations: planOf(workload).afterRun.job.metadata.annotations });
  const namespace = namespaceWith(recordOf(workload, app("1")), stateOf(workload), after);
  namespace.admit = refuseRecord;
  await namespace.run(workload);
  namespace.objects.delete("web-migrate");
  namespace.admit = () => {};

  await namespace.run(workload);

  expect(namespace.objects.get("web-migration-status").data).toMatchObject({
    after: "Succeeded",
    retired: expect.stringContaining(planOf(app("1")).identity.id),
  });
});

test.each([
  [2, 1],
  [3, 1],
  [4, 2],
  [undefined, 2],
])("of two first migrations with room for %s ConfigMaps, %i start and are recorded", async (limit, count) => {
  const [namespace, workloads] = [Object.assign(namespaceWith(), { limit }), ["a", "b"].map(named)];
  const runBoth = () => Promise.all(workloads.map(namespace.run));
  await runBoth();
  expect(namespace.all("Job")).toHaveLength(count);
  if (count === 1) expect((await namespace.run(workloads[1])).message).toMatch(/quota few .* Job a-migrate/);

  for (const job of namespace.all("Job")) job.status = ended("Complete");
  await runBoth();
  expect(namespace.all("ConfigMap").filter(({ data }) => data.migratedAt)).toHaveLength(count);
});

test("a first migration starts without the right to read quotas", async () => {
  const namespace = Object.assign(namespaceWith(), { limit: 2, mayReadQuota: false });
  expect(await namespace.run(app())).toMatchObject({ reason: "JobStarting" });
});

test("nothing starts while the state is immutable", async () => {
  const state = stateOf(app());
  const namespace = namespaceWith(state);
  namespace.admit = (action, { data }) => {
    if (action.endsWith("-state") && !expect.objectContaining(state.data).asymmetricMatch(data))
      throw new ApiError(action, 422, {});
  };
  await namespace.run(app());
  expect(namespace.all("Job")).toEqual([]);
});

const quoted = '{"Name":"DB_PASSWORD","Value":"hunter2"} and swordfish';
const causes = [{ field: "spec.template", reason: "FieldValueInvalid", message: quoted }];
const denial = 'admission webhook "policy.example.com" denied the request';
const quota = "exceeded quota: few, requested: configmaps=1, used: configmaps=2, limited: configmaps=2";

test.each(
  ["create Job", "ConfigMap shop/web-migration-status"].flatMap((refused) => [
    [refused, 422, { message: `Invalid value: ${quoted}`, details: { causes } }, "spec.template: FieldValueInvalid"],
    [refused, 400, { message: `${denial}: no plain values: ${quoted}` }, `${denial}: no plain values: * and *`],
    [refused, 400, { message: `${quoted}: strict decoding error: unknown field "spec.x"` }, 'unknown field "spec.x"'],
    [refused, 403, { message: `forbidden: ${quota}` }, quota],
    [refused, 403, { message: 'User "u" cannot create resource "jobs"' }, "the right to do so is missing"],
  ]),
)("a refusal of %s with %i says why, and quotes no value (%#)", async (refused, code, status, why) => {
  const env = [{ name: "PASSPHRASE", value: "swordfish" }];
  const workload = app("1", {}, { containers: [{ name: "web", image: "app:1", env }] });
  const namespace = namespaceWith();
  namespace.admit = (action) => {
    if (action.includes(refused)) throw new ApiError(action, code, status);
  };
  await namespace.run(workload);
  expect((await namespace.run(workload)).message).toContain(why);
  expect(JSON.stringify([namespace.published, namespace.all("ConfigMap")])).not.toMatch(/hunter2|swordfish/);
});
