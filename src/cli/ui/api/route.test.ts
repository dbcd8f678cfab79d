import { expect, test } from "vitest";
import { parseRoute, pathOf } from "./route.ts";

test.each([
  ["/", { page: "overview" }],
  ["/doctor", { page: "doctor" }],
  ["/operator/a.b", { page: "operator", name: "a.b" }],
  ["/statefulset/shop/db", { page: "statefulset", namespace: "shop", name: "db" }],
])("%s is a page", (path, route) => {
  expect(parseRoute(path)).toEqual(route);
});

test.each([
  "",
  "doctor",
  "/doctor/",
  "/secret/shop/db",
  "/patch/shop",
  "/patch/shop/",
  "/patch/shop/a/status",
  "/patch/../a",
  "/patch/shop/..",
  "/patch/shop/a%2Fb",
  "/operator/shop/a",
  "/v1/namespaces",
])("%j is no page, so it never reaches the API server", (path) => {
  expect(parseRoute(path)).toBeUndefined();
});

test.each([
  [{ kind: "Redkey", namespace: "shop", name: "cache" }, "/redkey/shop/cache"],
  [{ kind: "Operator", name: "links" }, "/operator/links"],
  [{ kind: "CronJob", namespace: "shop", name: "report" }, undefined],
  [{ kind: "Patch", namespace: "shop", name: "<b>" }, undefined],
])("the link of %j is %s", (object, path) => {
  expect(pathOf(object)).toBe(path);
});
