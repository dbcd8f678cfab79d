import { describe, expect, onTestFinished, test, vi } from "vitest";
import { mockServer, newApi } from "../../../../test/support/common/mock-server.ts";
import { until } from "../../../../tools/common/wait.ts";
import { Client } from "../../../kube/client/client.ts";
import { ApiError } from "../../../kube/errors.ts";
import { ConfigMap } from "../../../kube/objects/kinds.ts";
import { MissingError } from "../../../runtime/status/detail.ts";
import { Feeds } from "./feeds.ts";

const hourMs = 3_600_000;
const never = () => new Promise(() => undefined);

/** A feed that watches ConfigMaps on a mock API server. Only a watch, an outage or a request makes it read again. */
async function newFeed(settings = {}, { mayWatch = true } = {}) {
  const cluster = { isDown: false, watches: [] };
  const { access } = await mockServer(({ url }, response) => {
    if (cluster.isDown) return response.writeHead(503).end();
    if (url.includes("configmaps") && !mayWatch) return response.writeHead(403).end();
    if (url.includes("sendInitialEvents")) return response.writeHead(422).end();
    if (url.includes("watch=")) return cluster.watches.push(response.writeHead(200));
    return response.end(JSON.stringify({ metadata: { resourceVersion: "1" }, items: [] }));
  });
  const content = vi.fn(async () => "first");
  const read = (context) => {
    context.watch(ConfigMap);
    return content();
  };
  const source = { gapMs: 0, intervalMs: hourMs, graceMs: 0, read, ...settings };
  const feeds = new Feeds(Client.of(newApi(access)));
  onTestFinished(() => feeds.stop());
  const feed = feeds.get("page", source);
  const untilShown = (is, value) =>
    until(
      `the feed to be ${is}`,
      async () => {
        const snapshot = await feed.snapshot(undefined, 0);
        if (snapshot.freshness.is === is && (value === undefined || snapshot.content?.value === value)) return snapshot;
        throw new Error(JSON.stringify(snapshot));
      },
      { timeoutMs: 20_000, everyMs: 10 },
    );
  const change = async () => {
    const object = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: "a", name: "b", resourceVersion: "2" },
    };
    (await until("a watch", () => cluster.watches.at(-1))).write(`${JSON.stringify({ type: "ADDED", object })}\n`);
  };
  return { feed, feeds, source, content, cluster, untilShown, change };
}

describe("content", () => {
  test("is read again after a change, and is sent only to a browser that lacks it", async () => {
    const { feed, content, untilShown, change } = await newFeed();
    const { revision } = await untilShown("live", "first");
    expect(await feed.snapshot(revision, 0)).toMatchObject({ revision, content: undefined });
    content.mockResolvedValue("second");
    await change();
    expect((await untilShown("live", "second")).revision).not.toBe(revision);
  });

  test("is read at once on request, in spite of the rate limit", async () => {
    const { feed, content, untilShown } = await newFeed({ gapMs: hourMs });
    await untilShown("live", "first");
    content.mockResolvedValue("second");
    feed.refresh();
    expect((await untilShown("live", "second")).content.is).toBe("read");
  });

  test.each([
    ["forbidden", new ApiError("list patches", 403, "no")],
    ["missing", new MissingError("There is no Patch a/b.")],
  ])("is replaced when it becomes %s", async (is, error) => {
    const { feed, content, untilShown } = await newFeed();
    await untilShown("live", "first");
    content.mockRejectedValue(error);
    feed.refresh();
    await expect
      .poll(async () => (await feed.snapshot(undefined, 0)).content, { timeout: 20_000 })
      .toEqual({ is, message: error.message });
  });
});

describe("content does not count as live", () => {
  test("before the first read has ended", async () => {
    const { feed } = await newFeed({ read: never });
    expect(await feed.snapshot("", 0)).toMatchObject({ freshness: { is: "loading" }, content: undefined });
  });

  test("while the read that follows a change hangs", async () => {
    const { feed, content, untilShown, change } = await newFeed();
    await untilShown("live", "first");
    content.mockImplementation(never);
    await change();
    await until("the read to begin", async () => (await untilShown("behind", "first")).isReading);
    expect((await feed.snapshot(undefined, 0)).freshness.is).toBe("behind");
  });

  test("after a read has failed", async () => {
    const { content, untilShown, change } = await newFeed();
    await untilShown("live", "first");
    content.mockRejectedValue(new Error("etcd is full"));
    await change();
    expect((await untilShown("failed", "first")).freshness.message).toBe("etcd is full");
  });

  test.each([
    ["if its watch is refused", {}, { mayWatch: false }],
    ["if it depends on more than it watches", { isPartlyWatched: true }, {}],
  ])("%s", async (_when, settings, server) => {
    const { feed, content, untilShown } = await newFeed(settings, server);
    await until("the watch to have started or failed", () => content.mock.calls.length > 1);
    await untilShown("polled", "first");
    expect((await feed.snapshot(undefined, 0)).freshness.is).toBe("polled");
  });

  test("during an outage, or after it until it has been read again", async () => {
    const { feed, content, cluster, untilShown } = await newFeed();
    await untilShown("live", "first");
    cluster.isDown = true;
    await untilShown("disconnected", "first");
    let finishRead: ((value: string) => void) | undefined;
    content.mockResolvedValue("second").mockImplementationOnce(
      () =>
        new Promise((resolve) => {
          finishRead = resolve;
        }),
    );
    cluster.isDown = false;
    await until("a new read", () => finishRead);
    expect((await feed.snapshot(undefined, 0)).freshness.is).toBe("outdated");
    finishRead("second");
    await untilShown("live", "second");
  });

  test("after the machine has slept", async () => {
    const { feed, untilShown } = await newFeed({ intervalMs: 10 * hourMs });
    await untilShown("live", "first");
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + hourMs);
    const snapshot = feed.snapshot(undefined, 0);
    clock.mockRestore();
    expect((await snapshot).freshness.is).toBe("outdated");
  });
});

test("tabs share a page's feed, and the feed that was used least recently ends when there are too many", async () => {
  const { feed, feeds, source } = await newFeed({ read: never });
  const second = feeds.get("second", source);
  for (let index = 0; index < 15; index += 1) {
    expect(feeds.get("page", source)).toBe(feed);
    feeds.get(`other ${index}`, source);
  }
  expect(feeds.get("second", source)).not.toBe(second);
});
