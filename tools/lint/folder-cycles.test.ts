import { expect, test } from "vitest";
import { folderCycles } from "./folder-cycles.ts";

test.for([
  ["files of one folder", ["a/x > a/y", "a/y > a/x"], 0],
  ["folders that import one way", ["a/x > b/x", "b/x > c/x", "a/x > c/x", "a/x > a/b/x"], 0],
  ["two folders", ["a/x > b/x", "b/y > a/y"], 1],
  ["three folders", ["a/x > b/x", "b/y > c/y", "c/z > a/z"], 1],
  ["a folder and its subfolder", ["a/x > a/b/x", "a/b/y > a/y"], 1],
  ["two folders, through their subfolders", ["a/c/x > b/x", "b/d/y > a/y"], 1],
])("cycles among %s", ([, lines, count]) => {
  const imports = lines
    .map((line) => line.split(" > "))
    .map(([from, to]) => ({ from: `src/${from}`, to: `src/${to}` }));
  expect(folderCycles(imports)).toEqual(count === 0 ? [] : [imports]);
});
