import { expect, test } from "vitest";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import { matchesSelector } from "../../../formats/selector.ts";
import { ApiError } from "../../../kube/errors.ts";
import { controlledBy } from "../../../kube/objects/object.ts";
import { adopt } from "../act/adopt.ts";
import { idKey } from "../api/identity.ts";
import { profileKey } from "../api/profile.ts";
import { app, ended, fga, jobOf, observedFrom, planOf, withMeta } from "../decide/fixtures.test-support.ts";
import { UncachedJobs } from "./uncached-jobs.ts";

/** As OpenFGA's operator, or a release from before our labels, made it. */
function older(workload, status = {}, ownerReferences = [controlledBy(workload)]) {
  const job = jobOf(workload, status);
  const annotations = Object.entries(job.metadata.annotations).filter(([key]) => !key.includes("owner"));
  const { labels } = planOf(workload).profile;
  return withMeta(job, { labels, annotations: Object.fromEntries(annotations), ownerReferences });
}

function serverWith(job, refusals = []) {
  const server = {
    job,
    get: async () => server.job,
    list: async (_, { labelSelector }) =>
      [server.job].filter((one) => matchesSelector(labelSelector, one.metadata.labels)),
    async patch(_kind, _ref, _type, patch) {
      if (refusals.length > 0) throw new ApiError("patch Job shop/web-migrate", refusals.shift(), {});
      server.job = applyMergePatch(server.job, patch);
      return server.job;
    },
  };
  return server;
}

const emptyCache = { get: () => undefined };

test.each([
  ["a generic one", app(), older(app()), [], [profileKey, idKey]],
  ["OpenFGA's", fga(), older(fga()), [], [profileKey, idKey]],
  ["one without an owner", fga(), older(fga(), {}, []), [], [profileKey]],
  ["one that is complete", fga(), older(fga(), ended("Complete")), [], [profileKey]],
  ["one that may not be labelled", app(), older(app()), [403], []],
])(
  "a Job without Keelson's labels is found by workloads of the same identity: %s",
  async (_, workload, job, refusals, labels) => {
    const [uncached, server, ids] = [new UncachedJobs(), serverWith(job, refusals), [planOf(workload).identity.id]];
    await uncached.catchUp("shop", server);
    expect(uncached.namesOf("shop", ids, emptyCache)).toEqual(["web-migrate"]);
    expect(await uncached.readLive("shop", ids, server)).toEqual([server.job]);
    expect(await uncached.readLive("shop", ["another"], server)).toEqual([]);
    expect([profileKey, idKey].filter((key) => key in server.job.metadata.labels)).toEqual(labels);
    expect(observedFrom({ workload, job: server.job }).job.ownership).toBe(
      observedFrom({ workload, job }).job.ownership,
    );
  },
);

test("someone else's migration Job is left alone", async () => {
  const job = withMeta(older(fga()), { annotations: { "helm.sh/hook": "post-install" } });
  const server = serverWith(job);
  await new UncachedJobs().catchUp("shop", server);
  expect(server.job).toBe(job);
});

test.each([
  [500, true],
  [403, false],
])("whether an object is labelled at the next run after a %i: %s", async (code, expected) => {
  const [server, tried] = [serverWith(older(app()), [code]), new Set()];
  for (const _ of [1, 2]) await adopt(server, observedFrom({ job: server.job }), tried);
  expect(profileKey in server.job.metadata.labels).toBe(expected);
});
