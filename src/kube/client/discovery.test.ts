import { expect, test } from "vitest";
import { mockServer, newApi } from "../../../test/support/common/mock-server.ts";
import { Discovery } from "./discovery.ts";

const served = (name: string, verbs?: string) => ({
  name,
  kind: "Template",
  namespaced: true,
  verbs: verbs?.split(" "),
});
const [processed, stored] = [served("processedtemplates", "create"), served("templates", "create get list watch")];
const Template = { apiVersion: "t.test/v1", kind: "Template" };

async function discoveryOf(byVersion, beforeAnswer = async () => {}) {
  const { access } = await mockServer(async ({ url }, response) => {
    const version = url.split("/")[3];
    const versions = Object.keys(byVersion).map((name) => ({ groupVersion: `t.test/${name}` }));
    const answer = JSON.stringify(version ? { resources: byVersion[version] } : { versions });
    await beforeAnswer();
    response.end(answer);
  });
  return new Discovery(newApi(access));
}

test.each([
  ["templates", "one that can only be created", [processed, stored]],
  ["templates", "a subresource", [served("templates/status", "get list watch"), served("templates", "get")]],
  ["b", "one that cannot be listed", [served("a", "get"), served("b", "get list")]],
  ["b", "one that cannot be watched", [served("templates", "get list"), served("b", "get list watch")]],
  ["b", "one with no verbs", [served("a"), served("b", "get")]],
  ["templates", "an equal one with another name", [served("alltemplates", "create get list watch"), stored]],
  ["processedtemplates", "nothing, when it is alone", [processed]],
])("%s outranks %s, in either order", async (plural, _, resources) => {
  for (const v1 of [resources, resources.toReversed()]) {
    const discovery = await discoveryOf({ v1 });
    const found = [
      await discovery.resolve(Template),
      await discovery.resolve(Template),
      await discovery.search("t.test", "v1", "Template"),
      await discovery.search("t.test", undefined, "template"),
    ];
    expect(found.map((one) => one.plural)).toEqual([plural, plural, plural, plural]);
  }
});

test("a resource that is asked for by its plural is the one found", async () => {
  const discovery = await discoveryOf({ v1: [stored, processed] });

  expect(await discovery.search("t.test", "v1", "processedtemplates")).toMatchObject({ plural: "processedtemplates" });
});

test("a version in which the kind can be read outranks the preferred one", async () => {
  const discovery = await discoveryOf({ v2: [processed], v1: [stored] });

  expect(await discovery.search("t.test", undefined, "Template")).toMatchObject({ apiVersion: "t.test/v1" });
});

test("a discovery request that was in flight when its group changed is not cached", async () => {
  const byVersion = { v1: [served("old", "get")] };
  const discovery = await discoveryOf(byVersion, async () => {
    byVersion.v1 = [stored];
    discovery.forget("t.test");
  });
  await discovery.resolve(Template);

  expect(await discovery.resolve(Template)).toMatchObject({ plural: "templates" });
});
