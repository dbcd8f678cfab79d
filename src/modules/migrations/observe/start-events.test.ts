import { expect, test } from "vitest";
import { ago, app, jobOf, withMeta } from "../decide/fixtures.test-support.ts";
import { StartEvents } from "./start-events.ts";

test("Jobs that are stuck together share one list, and each gets its own latest Event", async () => {
  const event = (uid, reason, message, secondsAgo) => ({
    metadata: {},
    involvedObject: { uid },
    lastTimestamp: ago(secondsAgo),
    reason,
    message,
  });
  const all = [
    event("a", "FailedCreate", "(combined from similar events): quota", 1),
    event("a", "FailedCreate", "older", 9),
    event("b", "FailedCreate", "account", 5),
    event("b", "Other", "unrelated", 0),
  ];
  const queries = [];
  const client = { list: async (_, query) => queries.push(query) && all };
  const young = withMeta(jobOf(app(), {}, "a"), { creationTimestamp: new Date().toISOString() });
  const events = new StartEvents();

  const found = await Promise.all(
    [...["a", "b", "c"].map((uid) => jobOf(app(), {}, uid)), young].map((job) => events.latest(job, [], client)),
  );

  expect(found.map((one) => one?.message)).toEqual(["quota", "account", undefined, undefined]);
  expect(queries).toHaveLength(1);
});
