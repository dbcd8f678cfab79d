import { expect, test } from "vitest";
import { ApiError } from "../../../kube/errors.ts";
import { applyPlan } from "./write.ts";

const owning = (manager, operation, field) => ({ manager, operation, fieldsV1: { "f:spec": { [`f:${field}`]: {} } } });
const [helm, ours] = [owning("helm", "Apply", "paused"), owning("keelson-pipelines", "Update", "replicas")];
const at = (resourceVersion, replicas, managedFields) => ({
  metadata: { name: "web", uid: "u", resourceVersion, managedFields },
  spec: { replicas },
});

test("the fields of a last write are handed back though the object's controller writes in between", async () => {
  const live = at("1", 5, [helm]);
  const handed = [];
  const cluster = {
    get: async () => at("3", 1, [helm, ours]),
    async patch(_, { metadata }, patch) {
      if (metadata.resourceVersion === "1") return at("2", 1, [helm, ours]);
      if (metadata.resourceVersion === "2") throw new ApiError("patch", 409, "conflict");
      handed.push(...patch.metadata.managedFields.map(({ manager }) => manager));
      return at("4", 1, patch.metadata.managedFields);
    },
  };
  const context = { cluster, resource: {}, ownerships: { ownerKey: "k" }, live, beforeWrite() {}, afterWrite() {} };
  await applyPlan({ do: "keep", object: { ...live, spec: { replicas: 1 } } }, context);
  expect(handed).toEqual(["helm"]);
});
