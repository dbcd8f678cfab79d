import { expect, test } from "vitest";
import { coveredName } from "./host-names.ts";

test.for([
  [["*.db.shop.svc.cluster.local", "*.db.shop.svc"], "db-1.db.shop.svc"],
  [["db.shop.svc", "*.db.shop.svc.example.org"], "db-1.db.shop.svc.example.org"],
  [["db-1.db.shop.svc.cluster.local"], "db-1.db.shop.svc.cluster.local"],
  [["*.db.shop"], "db-1.db.shop"],
  [["*.db"], undefined],
  [["*.shop.svc", "db.shop.svc"], undefined],
])("a certificate for %j covers a pod as %s", ([names, expected]) => {
  expect(coveredName(names, { namespace: "shop", name: "db" }, "db-1")).toBe(expected);
});
