import { afterEach, expect, test, vi } from "vitest";
import { orAbort } from "../../kube/async/timing.ts";
import { Client } from "../../kube/client/client.ts";
import { UnavailableError } from "../../kube/errors.ts";
import { Job } from "../../kube/objects/kinds.ts";
import { createLog } from "../log.ts";
import { ModuleRunner } from "./module-runner.ts";

afterEach(() => void vi.useRealTimers());

test.for([
  ["is waited for as long as its list goes on", undefined, "waiting"],
  ["is waited for while a list goes on after a failure", "no route", "waiting", true],
  ["stops the start if it cannot be read", "no route", "module m could not fill its cache in 2 minutes: no route"],
])("a cache that is not full after two minutes %s", async ([, cause, expected, isRecovering]) => {
  vi.useFakeTimers();
  const problem = cause && new UnavailableError("ApiUnavailable", cause);
  const informer = {
    source: Job,
    synced: false,
    problem,
    isRecovering,
    until: (_, signal) => orAbort(new Promise(() => {}), signal),
  };
  const setup = {
    informers: { subscribe: () => ({ informer }) },
    client: Client.connect({ server: new URL("https://127.0.0.1") }),
    log: createLog("info", { write: () => undefined }),
    scope: "all",
  };
  const runner = new ModuleRunner({ name: "m", setUp: () => ({ webhooks: [{ reads: [Job] }] }) }, setup, undefined);
  let outcome = "waiting";
  runner.synced(new AbortController().signal).catch(({ message }) => {
    outcome = message;
  });

  await vi.advanceTimersByTimeAsync(600_000);

  expect(outcome).toBe(expected);
});
