import { expect, test } from "vitest";
import { Client } from "../../kube/client/client.ts";
import { rereadCredentials } from "../../kube/config/access.ts";
import { createLog } from "../log.ts";
import { LeaderElector, leaseName } from "./leader-election.ts";

// Were a name to change, an old and a new release would both lead during the upgrade.
test.each([
  ["all" as const, "keelson-migrations"],
  [["shop"], "keelson-migrations-8d9001d32c"],
  [["bank", "shop"], "keelson-migrations-dfc96eb9f2"],
  [["shop", "bank", "shop"], "keelson-migrations-dfc96eb9f2"],
])("the Lease for the scope %j is always %s", (scope, name) => {
  expect(leaseName("migrations", scope)).toBe(name);
});

test.each([
  { isClosed: false, logged: ["cannot use the Lease"] },
  { isClosed: true, logged: [] },
])("a failure is not logged once the process is ending: $isClosed", async ({ isClosed, logged }) => {
  const credentials = rereadCredentials(() => Promise.reject(new Error("there is no token")));
  const client = Client.connect({ server: new URL("https://127.0.0.1"), credentials });
  const lines = [];
  const log = createLog("info", { write: (line) => lines.push(JSON.parse(line).msg) });
  const candidate = new LeaderElector(client, { namespace: "a", name: "b" }, "me", log);
  const stop = new AbortController();
  if (isClosed) client.close();

  // The attempt fails without any I/O, and so before this.
  setImmediate(() => stop.abort());
  await candidate.acquire(stop.signal);

  expect(lines).toEqual(logged);
});
