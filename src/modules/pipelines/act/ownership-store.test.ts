import { expect, test } from "vitest";
import { fieldsOf, markText } from "../api/ownership-annotation.ts";
import { Claims } from "./ownership-store.ts";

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
  leaves: fields.map((field) => ({ path: ["spec", field], digest: row })),
});
const annotated = (text) => ({ ...bare, metadata: { ...bare.metadata, annotations: { [key]: text } } });
const marked = (claim) => annotated(markText(bare, claim, fieldsOf(claim)));

test("a write that landed is not taken for a rollback when the annotation after it fails, and an older one still is", async () => {
  const claims = new Claims(key, undefined);
  const settled = marked(claimOf("settled", "replicas"));
  await claims.settle("shop/web", settled);
  const landed = annotated(await claims.prepare(settled, claimOf("landed", "replicas", "paused")));
  await claims.prepare(landed, claimOf("failed", "replicas", "paused"));

  expect(await claims.read(landed)).toMatchObject(claimOf("landed", "replicas", "paused"));
  expect(await claims.read(marked(claimOf("rewound")))).toMatchObject({ row: "settled" });
});
