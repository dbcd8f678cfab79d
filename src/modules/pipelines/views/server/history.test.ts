import { expect, test } from "vitest";
import { Views } from "../store.ts";
import { History } from "./history.ts";

function setUp(limits: object = {}) {
  const views = new Views();
  const history = new History(views, { historyChanges: 3, historyBytes: 10_000, ...limits });
  const view = views.declare("g", "Note");
  const put = (text: string, into = view) => into.put({ metadata: { name: "a" }, text }, "pipeline").version;
  return { views, history, view, put, start: views.version };
}

test("changes from before a view was followed are lost", () => {
  const { history, view, put, start } = setUp();
  const version = put("one");

  expect([start, version].map((from) => history.follow(view).after(from))).toEqual(["lost", "none"]);
});

test.each([{ historyChanges: 2 }, { historyChanges: 100, historyBytes: 2500 }])("%j drops the oldest", (limits) => {
  const { history, view, put } = setUp(limits);
  const journal = history.follow(view);
  const [first = 0, second = 0, third] = ["1", "2", "3", "4"].map((digit) => put(digit.repeat(1000)));

  expect(journal.after(first)).toBe("lost");
  expect(journal.after(second)).toMatchObject({ version: third });
});

test("a busy view does not expire a reader who is up to date with a quiet one", () => {
  const { views, history, view, put } = setUp();
  const busy = views.declare("g", "Busy");
  const journal = history.follow(view);
  history.follow(busy);
  const version = put("one");
  for (const text of "abcdef") put(text, busy);

  expect(journal.after(version)).toBe("none");
});

test("a version of a removed view does not resume on its successor", () => {
  const { views, history, view, put } = setUp();
  const version = put("one");
  views.remove(view);

  expect(history.follow(views.declare("g", "Note")).after(version)).toBe("lost");
});

test("a write made by a subscriber is read after the change that caused it", () => {
  const { history, view, put, start } = setUp();
  view.subscribe(() => put("corrected"));
  const journal = history.follow(view);
  const version = put("drift");

  expect([journal.after(start), journal.after(version)]).toMatchObject([{ version }, { version: version + 1 }]);
});
