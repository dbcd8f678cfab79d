import { expect, test } from "vitest";
import { UnavailableError } from "../../kube/errors.ts";
import { staleCachesText } from "./stale-caches.ts";

test.for([
  ["one that is current", { staleMs: 0 }, undefined],
  ["one that has just lost its connection", { staleMs: 5000, reason: "ApiUnavailable" }, undefined],
  ["one that cannot reconnect", { reason: "ApiUnavailable" }, "the cause"],
  ["one whose right was taken away", { reason: "Forbidden" }, "the cause"],
  ["one whose right was never granted", { reason: "Forbidden", synced: false }, undefined],
  ["one whose CRD is not installed", { reason: "KindNotFound" }, undefined],
  ["one whose list takes long", {}, "listing Job takes too long"],
])("of a cache, %s", ([, { reason, ...state }, expected]) => {
  const problem = reason && new UnavailableError(reason, "the cause");
  const informer = { source: { kind: "Job" }, synced: true, staleMs: 60_000, problem, ...state };
  expect(staleCachesText([informer, informer])).toBe(expected);
});
