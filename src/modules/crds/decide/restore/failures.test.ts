import { expect, test } from "vitest";
import { RestoreFailures } from "./failures.ts";

/** `db` and `other` are custom objects. `db` owns `secret`, `member` and `live`, and a StatefulSet owns `claim`. */
function items() {
  const item = (name, more, namespace = "shop") => ({
    ...{ resource: { kind: "Kind" }, saved: { metadata: { namespace, name } } },
    ...{ action: "create", owners: [], children: [], ...more },
  });
  const target = {};
  const [db, other] = [item("db", { target }), item("other", { target }, "elsewhere")];
  const owners = [{ item: db }];
  const live = item("live", { target, owners, action: "keep", live: { metadata: {} } });
  db.children.push(item("secret", { owners }), item("member", { target, owners }), live);
  return [db, other, ...db.children, item("claim", { owners: [{}] })];
}

test.for([
  ["an owner holds back its missing children", "db", true, ["db", "secret", "member"]],
  ["a child holds back its owner", "secret", true, ["secret", "db", "member"]],
  ["unless a race is allowed", "secret", false, ["secret"]],
  ["a child that exists holds back nothing", "live", true, ["live"]],
  ["a StatefulSet's claim holds back its namespace", "claim", true, ["claim", "db", "secret", "member"]],
])("%s", ([, name, failureBlocksOwners, expected]) => {
  const all = items();
  const failures = new RestoreFailures(all, failureBlocksOwners);
  failures.add(
    all.find(({ saved }) => saved.metadata.name === name),
    "refused",
  );
  expect([...failures.reasons.keys()].map(({ saved }) => saved.metadata.name)).toEqual(expected);
});
