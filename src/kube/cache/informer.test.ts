import { expect, onTestFinished, test } from "vitest";
import { mockServer } from "../../../test/support/common/mock-server.ts";
import { until } from "../../../tools/common/wait.ts";
import { Client } from "../client/client.ts";
import { ConfigMap } from "../objects/kinds.ts";
import { Informers } from "./informers.ts";

const item = (name, resourceVersion) => ({ metadata: { namespace: "a", name, uid: name, resourceVersion } });
const listOf = (resourceVersion, items = []) => JSON.stringify({ metadata: { resourceVersion }, items });

/** A server whose storage and watch cache are at the versions in `state`. `state.watch` answers watches. */
async function followed(state) {
  Object.assign(state, { items: [], lists: 0, watches: 0 });
  const { access } = await mockServer(({ url }, response) => {
    const query = new URL(url, "https://127.0.0.1").searchParams;
    if (query.has("sendInitialEvents")) return response.writeHead(422).end("{}");
    if (query.has("watch")) return ++state.watches && (state.watch ?? ((open) => open.write("\n")))(response);
    if (query.has("limit")) return ++state.lists && response.end(listOf(state.storage, state.items));
    return response.end(listOf(query.has("resourceVersion") ? state.cache : state.storage));
  });
  const client = Client.connect(access);
  const informers = new Informers(client, { pollMs: 10, backoff: { minMs: 5, maxMs: 20 }, onListenerError: fail });
  onTestFinished(() => informers.stop() ?? client.close());
  const { informer } = informers.subscribe(ConfigMap);
  await until("the list", () => informer.synced, soon);
  return informer;
}

const soon = { everyMs: 5, timeoutMs: 10_000 };
const fail = (error) => expect.unreachable(error);

test("a watch cache from before a restore is not watched, even once etcd has passed it, until it goes back", async () => {
  const state = { storage: "100", cache: "500" };
  const informer = await followed(state);
  const polls = async () => {
    const before = state.lists;
    await until("two polls", () => state.lists > before + 2, soon);
  };

  await polls();
  Object.assign(state, { storage: "600", cache: "600" });
  await polls();
  expect(state.watches).toBe(0);

  Object.assign(state, { storage: "120", cache: "110" });
  await until("the watch", () => informer.isWatching, soon);
});

test.for([
  ["fails", '{"type":"ERROR","object":{"code":500}}\n'],
  ["is answered with a list", `${listOf("1")}\n`],
  ["is answered with a list that has no line end", listOf("1")],
])("a cache whose every watch %s is kept current by lists", async ([, body]) => {
  const state = { storage: "1", cache: "1", watch: (response) => response.end(body) };
  const informer = await followed(state);
  await until("a watch", () => state.watches > 0, soon);

  state.items = [item("new", "1")];

  expect(await until("the new object", () => informer.store.size, soon)).toBe(1);
});
