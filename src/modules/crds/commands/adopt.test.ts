import { expect, test } from "vitest";
import { ApiError } from "../../../kube/errors.ts";
import { crdWith, version } from "../api/crd.test-support.ts";
import { releaseMetadataOf } from "../api/helm-ownership.ts";
import { adopt } from "./adopt.ts";

const crd = crdWith([version("v1", {})]);
const source = { name: "crd.yaml", from: "file", text: "{}", documents: [{ value: crd, line: 1 }] };
const read = async () => ({ name: "crd.yaml", sources: [source], charts: [], unreadable: [] });

/** Another release takes the CRD between the first read and the first patch. */
async function adoptContested(isForced) {
  const taken = { ...crd.metadata, ...releaseMetadataOf({ name: "other", namespace: "shop" }), resourceVersion: "2" };
  const states = [{ ...crd.metadata, resourceVersion: "1" }, taken];
  const client = {
    get: async () => ({ ...crd, metadata: states.shift() }),
    async patch(_kind, _ref, _type, { metadata }) {
      if (metadata.resourceVersion === "1") throw new ApiError("patch", 409, {});
    },
  };
  const lines = [];
  const release = { name: "app", namespace: "shop" };
  await adopt(client, read, { release, isForced, onResult: (line) => lines.push(line), progress() {} });
  return lines;
}

test("a CRD that another release takes meanwhile is adopted only with --force", async () => {
  await expect(adoptContested(false)).rejects.toThrow("now belongs to release shop/other");
  expect(await adoptContested(true)).toEqual(["widgets.example.com: adopted"]);
});
