import { expect, test } from "vitest";
import { controlledBy } from "../../../kube/objects/object.ts";
import { decide } from "./decide.ts";
import {
  app,
  deleting,
  entryOf,
  jobOf,
  nowMs,
  observedFrom,
  podOf,
  running,
  settings,
  stateOf,
  withMeta,
} from "./fixtures.test-support.ts";
import { changeKey } from "./job-changes.ts";

/** The steps taken for a running Job while a webhook undoes every change to it. */
function stepsFor(job, workload, history) {
  const observed = observedFrom({ workload, job, pods: [podOf(job, running)], state: stateOf(app(), { history }) });
  const [revertedChanges, steps] = [[], []];
  while (steps.length < 5) {
    const { step } = decide({ ...observed, revertedChanges }, settings, nowMs);
    steps.push(step.do);
    if (step.do !== "changeJob") break;
    revertedChanges.push(changeKey(job, step.changes));
  }
  return steps.join(" ");
}

const [job, cancelled] = [jobOf(app(), { active: 1, ready: 1 }), [entryOf(app(), { outcome: "Cancelled" })]];
const owned = withMeta(job, { ownerReferences: [controlledBy(app())] });

test.each([
  ["a cancellation", "changeJob deleteJob", job, app(), cancelled],
  ["a cancellation, of an invalid workload", "changeJob deleteJob", job, app("1", { "migration-env": "{" }), cancelled],
  ["a change of owner and a cancellation", "changeJob changeJob deleteJob", owned, app(), cancelled],
  ["a cancellation, of a Job that is being deleted", "wait", deleting(job), app(), cancelled],
  ["a deadline", "changeJob wait", job, app("1", { "migration-deadline-seconds": 1 }), []],
])("when a webhook undoes %s: %s", (_, expected, ...situation) => {
  expect(stepsFor(...situation)).toBe(expected);
});
