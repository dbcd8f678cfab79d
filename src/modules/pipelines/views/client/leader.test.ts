import { expect, test } from "vitest";
import type { Lease, Pod } from "../../../../kube/objects/kinds.ts";
import { candidatesAmong, leaderAmong } from "./leader.ts";

function pod(
  name: string,
  { namespace = "k", phase = "Running", port = "views", ...metadata }: Record<string, string> = {},
): Pod {
  const spec = { containers: [{ name: "keelson", ports: [{ name: port, containerPort: 8443 }] }] };
  return { metadata: { namespace, name, ...metadata }, spec, status: { phase } } as unknown as Pod;
}

function lease(name: string, holder: string): Lease {
  return { metadata: { name }, spec: { holderIdentity: `${holder}_0b5e` } } as Lease;
}

test("only running pods with the views port are candidates", () => {
  const others = [
    pod("b", { phase: "Pending" }),
    pod("c", { port: "metrics" }),
    pod("d", { deletionTimestamp: "now" }),
  ];

  expect(candidatesAmong([...others, pod("a")], undefined)).toEqual([{ namespace: "k", name: "a", port: 8443 }]);
  expect(() => candidatesAmong(others, "k")).toThrow("no running pod in namespace k");
});

test("a choice between namespaces is the user's", () => {
  expect(() => candidatesAmong([pod("a"), pod("b", { namespace: "other" })], undefined)).toThrow(
    "--operator-namespace",
  );
});

test("the leader holds the pipelines Lease, of whatever scope", () => {
  const candidates = candidatesAmong([pod("a"), pod("b")], "k");
  const [patches, scoped] = [lease("keelson-patches", "a"), lease("keelson-pipelines-0123456789", "b")];

  expect(leaderAmong(candidates, [patches, scoped, lease("keelson-pipelines", "gone")]).name).toBe("b");
  expect(() => leaderAmong(candidates, [patches])).toThrow("holds Lease");
  expect(() => leaderAmong(candidates, [scoped, lease("keelson-pipelines", "a")])).toThrow("a and b each lead");
});
