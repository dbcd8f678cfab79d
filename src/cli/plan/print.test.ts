import { expect, test } from "vitest";
import { planAsMarkdown } from "./print.ts";

const step = (summary, more = {}) => ({
  severity: "Change",
  worst: "Change",
  reason: "Changed",
  summary,
  details: [],
  consequences: [],
  ...more,
});
const markdownOf = (...changes) => planAsMarkdown({ verdict: "Safe", summary: "1 to change", changes, unchanged: 0 });

test("a plan is drawn as a tree, with each step's details beneath it", () => {
  const restart = step("web restarts", { severity: "Attention" });
  const consequences = [
    step("web", { details: ["~ spec"], consequences: [restart] }),
    step("api", { details: ["+ data.a"] }),
  ];

  expect(markdownOf(step("settings", { origin: "a.yaml:1", consequences })).split("\n")).toEqual([
    "**Keelson plan: Safe.** 1 to change.",
    "",
    "```text",
    "change      settings (a.yaml:1)",
    "change      ├─ web",
    "            │  │   ~ spec",
    "attention   │  └─ web restarts",
    "change      └─ api",
    "                   + data.a",
    "```",
  ]);
});

test("a user's text can neither end the code block, start a line nor reach the terminal as a control", () => {
  const lines = markdownOf(step("a\n````\n@everyone \u001b[2J", { details: ["b\r```\u2028<img>"] })).split("\n");

  expect(lines.slice(2)).toEqual([
    "`````text",
    expect.stringMatching(/^change +a ```` @everyone \S+$/),
    expect.stringMatching(/^ +b ``` <img>$/),
    "`````",
  ]);
  expect(lines.join()).not.toContain("\u001b");
});

test("a plan that is too long for a comment keeps its first steps, and says how much is left out", () => {
  const text = markdownOf(
    ...Array.from({ length: 5000 }, (_, index) => step(`ConfigMap shop/settings-${index} is changed`)),
  );

  expect(text.length).toBeLessThan(65_536);
  expect(text).toMatch(/settings-0 .*\n```\n\n\d+ more lines do not fit/s);
});
