import { expect, test } from "vitest";
import { leaseName } from "./lease.ts";

// Were a name to change, an old and a new release would both lead during the upgrade.
test.each([
  ["all" as const, "keelson-migrations"],
  [["shop"], "keelson-migrations-8d9001d32c"],
  [["bank", "shop"], "keelson-migrations-dfc96eb9f2"],
  [["shop", "bank", "shop"], "keelson-migrations-dfc96eb9f2"],
])("the Lease for the scope %j is always %s", (scope, name) => {
  expect(leaseName("migrations", scope)).toBe(name);
});
