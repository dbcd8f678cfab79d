import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import manifest from "../package.json" with { type: "json" };
import { commandTree } from "../src/cli/program.ts";
import { rules } from "../src/modules/crds/api/finding.ts";
import { fixesByReason } from "../src/modules/redkey/status/health.ts";
import { pages, readPage } from "../test/support/docs/pages.ts";
import { inRepository } from "./common/paths.ts";

const prose = (text) => text.replace(/^```.*?^```/gms, "");
const anchorsOf = (text) =>
  [...prose(text).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );

test.for(pages)("every link of %s leads to a file, and to a heading in it", async (page) => {
  const text = prose(await readPage(page)).replace(/`[^`\n]*`/g, "code");
  for (const [, file, anchor] of text.matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)) {
    const path = file === "" ? page : join(dirname(page), file);
    expect(existsSync(inRepository(path)), path).toBe(true);
    if (anchor !== undefined) expect(anchorsOf(await readPage(path)), path).toContain(decodeURI(anchor));
  }
});

test("every command, flag and npm script that the docs name exists", async () => {
  const text = (await Promise.all(pages.map(readPage))).join("\n");
  const calls = [...text.matchAll(/(?:^|`|\$ |\| )keelson ([a-z][^`|#&…\n]*)/gm)];
  expect(calls.length).toBeGreaterThan(50);
  for (const [call, line] of calls) {
    const words = line.trim().split(/\s+/);
    let command = commandTree();
    while (command?.commands.length > 0 && words.length > 0) {
      const word = words.shift();
      command = command.commands.find((one) => one.name() === word);
    }
    expect(command, call).toBeDefined();
    const known = ["--help", ...command.options.flatMap(({ short, long }) => [short, long])];
    for (const flag of words.filter((word) => /^--?\w/.test(word))) expect(known, call).toContain(flag.split("=")[0]);
  }
  for (const [, name] of text.matchAll(/npm run ([\w:]+)/g)) expect(Object.keys(manifest.scripts)).toContain(name);
});

test("the docs describe every rule of keelson crd", async () => {
  const page = await readPage("docs/crd-rules.md");
  expect(Object.keys(rules).filter((rule) => !page.includes(`\`${rule}\``))).toEqual([]);
});

test("status has a fix for each reason for which the docs say that a Redkey stops", async () => {
  const [, table] = /## When it is stuck(.*?)\n## /s.exec(await readPage("docs/redkey.md"));
  const reasons = [...table.matchAll(/^\| ((?:`\w+`(?:, )?)+)(?:on `\w+`)? \|/gm)].flatMap(([, cell]) =>
    cell.match(/\w+/g),
  );
  expect(reasons.sort()).toEqual([...fixesByReason.keys()].sort());
});
