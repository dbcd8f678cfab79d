import { expect, test } from "vitest";
import { ignoredFieldFailure } from "./ignored-fields.ts";

const object = ({ metadata, ...rest }) => ({
  apiVersion: "v1",
  kind: "K",
  metadata: { name: "a", ...metadata },
  ...rest,
});
const spec = (fields) => ({ spec: fields });
const labels = (map) => ({ metadata: { labels: map } });
const replacing = [{ op: "replace", path: "/metadata/labels", value: { team: "a" } }];
const removing = [{ op: "remove", path: "/metadata/labels/example.com~1tier" }];
const tier = labels({ "example.com/tier": "a" });

test.for([
  ["a respelt duration", spec({ duration: "2160h" }), spec({ duration: "2160h0m0s" })],
  ["a rounded quantity", spec({ cpu: 0.3333 }), spec({ cpu: "334m" })],
  ["a mirrored image", spec({ image: "a" }), spec({ image: "mirror/a" })],
  ["a deprecated twin", spec({ serviceAccount: "old" }), spec({ serviceAccount: "new", serviceAccountName: "new" })],
  [
    "a label that the server keeps",
    labels({ team: "a" }),
    labels({ team: "a", "kubernetes.io/metadata.name": "a" }),
    replacing,
  ],
])("%s is in sync", ([, predicted, stored, body = predicted]) => {
  expect(ignoredFieldFailure(object(stored), { type: "json", body, template: "" }, object(predicted))).toBeUndefined();
});

test.for([
  ["a dropped field", spec({ a: 1 }), spec({}), {}, "is not stored"],
  ["a label that is removed by its path, and put back", labels({}), tier, removing, "is not removed"],
  [
    "a label that is set to null, and put back",
    labels({}),
    tier,
    labels({ "example.com/tier": null }),
    "is not removed",
  ],
  ["a finalizer that is put back", {}, { metadata: { finalizers: ["a"] } }, {}, "is not removed"],
  ["a status", { status: { version: "1.10" } }, { status: { version: "1.1" } }, {}, "cannot write this kind's status"],
])("%s is rejected", ([, predicted, stored, body, words]) => {
  expect(
    ignoredFieldFailure(object(stored), { type: "json", body, template: "" }, object(predicted))?.message,
  ).toContain(words);
});
