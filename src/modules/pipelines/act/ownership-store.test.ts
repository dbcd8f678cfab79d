import { expect, test } from "vitest";
import { fieldListsOf, formatAnnotation } from "../api/ownership-annotation.ts";
import { OwnershipStore } from "./ownership-store.ts";

const key = "keelson.dev/target";
const bare = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { namespace: "shop", name: "web", uid: "u", labels: { [key]: "true" } },
};
const owning = (row, ...fields) => ({
  type: "Patcher",
  created: false,
  row,
  fields: fields.map((field) => ({ path: ["spec", field], digest: row })),
});
const annotated = (text) => ({ ...bare, metadata: { ...bare.metadata, annotations: { [key]: text } } });
const recording = (ownership) => annotated(formatAnnotation(bare, ownership, fieldListsOf(ownership)));

test("a Deployment's annotation counts as rolled back only if it is older than our last write", async () => {
  const ownerships = new OwnershipStore(key, undefined);
  const settled = recording(owning("settled", "replicas"));
  await ownerships.endReconcile("shop/web", settled);
  const landed = annotated(await ownerships.prepare(settled, owning("landed", "replicas", "paused")));
  await ownerships.prepare(landed, owning("failed", "replicas", "paused"));

  expect(await ownerships.read(landed)).toMatchObject(owning("landed", "replicas", "paused"));
  expect(await ownerships.read(recording(owning("rewound")))).toMatchObject({ row: "settled" });
});
