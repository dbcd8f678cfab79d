import { expect, test } from "vitest";
import { parseRoute } from "./route.ts";

const base = "/apis/g/v1";

test.each([
  ["GET", "/apis/g/v1/", { verb: "document", path: base }],
  ["GET", `${base}/note`, { verb: "list", namespace: "", resource: "note", name: "" }],
  ["GET", `${base}/note/a`, { verb: "get", namespace: "", name: "a" }],
  ["GET", `${base}/namespaces/a`, { verb: "get", resource: "namespaces", name: "a" }],
  ["GET", `${base}/namespaces/x%2Fy/note/..`, { verb: "get", namespace: "x/y", name: ".." }],
  ["GET", `${base}/namespaces/x/note?watch=1`, { verb: "watch", namespace: "x", name: "" }],
  ["GET", `${base}/note/a?watch=true`, { verb: "watch", name: "a" }],
  ["GET", `${base}/note?watch=false&fieldSelector=metadata.name%3Da`, { verb: "list", name: "a" }],
  ["GET", `${base}/note?fieldSelector=metadata.name!%3Da`, { verb: "list", name: "" }],
  ["POST", `${base}/namespaces/x/note`, { verb: "create", namespace: "x", name: "" }],
  ["DELETE", `${base}/note/a?watch=true`, { verb: "delete", name: "a" }],
])("%s %s is read as %j", (method, url, route) => {
  expect(parseRoute(method, url)).toMatchObject(route);
});

test.each([
  ["DELETE", `${base}/note`, 405],
  ["POST", "/apis", 405],
  ["GET", `${base}/namespaces//note`, 404],
  ["GET", `${base}/namespaces/x/note/a/status`, 404],
  ["GET", `${base}/note/%zz`, 400],
  ["GET", `${base}/note?fieldSelector=spec.a%3Db`, 400],
  ...["a,", "a=b=c", "a in (b", "a in (b c)", "a>1", "!a=b"].map(
    (text) => ["GET", `${base}/note?labelSelector=${encodeURIComponent(text)}`, 400] as const,
  ),
])("%s %s is refused with %i", (method, url, code) => {
  expect(() => parseRoute(method, url)).toThrow(expect.objectContaining({ code }));
});

test.each([
  ["labelSelector", "app=web, tier == db", true],
  ["labelSelector", "app!=web", false],
  ["labelSelector", "other!=web,!other,tier,blank=", true],
  ["labelSelector", "app in (api, web),tier notin(cache,queue)", true],
  ["labelSelector", "app notin (api,web)", false],
  ["fieldSelector", "metadata.name=a\\,b,metadata.namespace=", true],
  ["fieldSelector", "metadata.namespace!=", false],
  ["fieldSelector", "metadata.name=other,metadata.name=a\\,b", false],
])("%s %s matches: %s", (parameter, text, matches) => {
  const route = parseRoute("GET", `${base}/note?${new URLSearchParams({ [parameter]: text })}`);
  const object = { metadata: { name: "a,b", labels: { app: "web", tier: "db", blank: "" } } };

  expect(route.verb === "list" ? route.selection.matches(object) : route).toBe(matches);
});
