import { expect, test } from "vitest";
import { ApiError } from "../../kube/errors.ts";
import { createLog } from "../log.ts";
import { EventRecorder } from "./events.ts";

const object = { apiVersion: "v1", kind: "Pod", metadata: { namespace: "shop", name: "a", uid: "u" } };

function eventsWith(create: (kind: unknown, event: { type: string }) => Promise<unknown>) {
  const lines: string[] = [];
  const log = createLog("info", { write: (line) => lines.push(line) });
  return { lines, events: new EventRecorder({ with: () => ({ create }) }, log, "test") };
}

test.each([
  [[{ reason: "NamespaceTerminating" }], 0],
  [[], 1],
])("an Event refused with the causes %j is worth %i warnings", async (causes, count) => {
  const { events, lines } = eventsWith(() => Promise.reject(new ApiError("create", 403, { details: { causes } })));
  events.record(object, { type: "Normal", reason: "CleanedUp", message: "" });
  await events.flush();

  expect(lines).toHaveLength(count);
});

test("a flood of Normal Events leaves room for a Warning", async () => {
  const types: string[] = [];
  const { events } = eventsWith(async (_, { type }) => types.push(type));
  for (let step = 0; step < 40; step += 1)
    events.record(object, { type: "Normal", reason: "Step", message: `${step}` });
  events.record(object, { type: "Warning", reason: "Failed", message: "" });
  await events.flush();

  expect(types).toEqual([...Array(25).fill("Normal"), "Warning"]);
});
