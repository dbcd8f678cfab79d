import { constants } from "node:http2";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { mockServer, newApi } from "../../../test/support/common/mock-server.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

/** Opens a watch that has sent one chunk, `a`. Its outcome is all that it read, or the message of its error. */
async function openWatch(isResumable: boolean) {
  const answers = [];
  const { access, sessions, sockets } = await mockServer(
    (_, response) => answers.push(response) && response.write("a"),
  );
  const api = newApi(access);
  let outcome: Promise<string> | undefined;
  await new Promise((opened) => {
    const request = { method: "GET", path: "/", action: "watch", timeoutMs: 600_000, isResumable } as const;
    const read = async (body) => {
      let all = "";
      for await (const chunk of body) {
        all += chunk;
        opened(undefined);
      }
      return all;
    };
    outcome = api.stream(request, read).catch((error) => error.message);
  });
  const [session] = sessions;
  /** Whatever either side has sent by now has been answered. */
  const settle = async () => {
    for (let trip = 0; trip < 3; trip += 1) await new Promise((done) => session.settings({}, done));
  };
  const goAway = () => {
    session.goaway(constants.NGHTTP2_NO_ERROR);
    return settle();
  };
  return { api, outcome, answer: answers[0], socket: sockets[0], settle, goAway };
}

test.each(["goAway", "reconnect"])("a quiet stream lives on after %s, while the server answers", async (cause) => {
  const { api, outcome, answer, settle, goAway } = await openWatch(false);
  await (cause === "goAway" ? goAway() : api.reconnect());

  for (let tick = 0; tick < 12; tick += 1) {
    vi.advanceTimersByTime(10_000);
    await Promise.race([settle(), outcome]);
  }
  answer.end("b");

  expect(await outcome).toBe("ab");
});

test.each([true, false])("a dead connection is noticed in 45 s (after a GOAWAY: %s)", async (isDraining) => {
  const { outcome, goAway } = await openWatch(!isDraining);
  if (isDraining) await goAway();

  vi.advanceTimersByTime(45_000);

  expect(await outcome).toMatch("no answer to a ping");
});

test("after a GOAWAY, a resumable stream ends without an error once the connection is quiet", async () => {
  const { outcome, goAway } = await openWatch(true);
  await goAway();

  vi.advanceTimersByTime(45_000);

  expect(await outcome).toBe("a");
});

test.each([
  [true, true, /^a$/],
  [true, false, /was lost/],
  [false, true, /was lost/],
])("the server hangs up (after a GOAWAY: %s, resumable: %s)", async (isDraining, isResumable, expected) => {
  const { outcome, socket, goAway } = await openWatch(isResumable);
  if (isDraining) await goAway();

  socket.destroy();

  expect(await outcome).toMatch(expected);
});

test.each([
  ["a refused stream", ({ stream }) => stream.close(constants.NGHTTP2_REFUSED_STREAM), 2],
  ["a graceful GOAWAY that leaves it out", ({ stream }) => stream.session.goaway(0, stream.id - 2), 2],
  ["a GOAWAY with an error that leaves it out", ({ stream }) => stream.session.goaway(11, stream.id - 2), 2],
  ["a GOAWAY with an error that includes it", ({ stream }) => stream.session.goaway(11, stream.id), 1],
])("a create is sent again only if the server has not taken it: %s", async (_, spoil, attempts) => {
  let posts = 0;
  const { access } = await mockServer((request, response) =>
    request.method === "POST" && ++posts === 1 ? spoil(request) : response.end("{}"),
  );
  const api = newApi(access);
  await api.json({ method: "GET", path: "/", action: "get" });

  const [{ status }] = await Promise.allSettled([api.json({ method: "POST", path: "/", action: "create", body: {} })]);

  expect([posts, status]).toEqual([attempts, attempts === 2 ? "fulfilled" : "rejected"]);
});
