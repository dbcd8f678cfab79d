import { expect, test } from "vitest";
import { fieldListsOf, formatAnnotation } from "../api/ownership-annotation.ts";
import { OwnershipStore } from "./ownership-store.ts";

const key = "keelson.dev/target";
const bare = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { namespace: "shop", name: "web", uid: "u", labels: { [key]: "true" } },
};
const claimOf = (row, ...fields) => ({
  type: "Patcher",
  created: false,
  row,
  fields: fields.map((field) => ({ path: ["spec", field], digest: row })),
});
const annotated = (text) => ({ ...bare, metadata: { ...bare.metadata, annotations: { [key]: text } } });
const marked = (ownership) => annotated(formatAnnotation(bare, ownership, fieldListsOf(ownership)));

test("a write that landed is not taken for a rollback when the annotation after it fails, and an older one still is", async () => {
  const ownerships = new OwnershipStore(key, undefined);
  const settled = marked(claimOf("settled", "replicas"));
  await ownerships.endReconcile("shop/web", settled);
  const landed = annotated(await ownerships.prepare(settled, claimOf("landed", "replicas", "paused")));
  await ownerships.prepare(landed, claimOf("failed", "replicas", "paused"));

  expect(await ownerships.read(landed)).toMatchObject(claimOf("landed", "replicas", "paused"));
  expect(await ownerships.read(marked(claimOf("rewound")))).toMatchObject({ row: "settled" });
});
