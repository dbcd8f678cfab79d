/** Go's `path` package. The `os…` variants behave as on Linux wherever they run, so that a render is the same everywhere. */
import type { Bytes } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";

function withoutTrailingSlashes(path: Bytes): Bytes {
  let end = path.length;
  while (end > 1 && path[end - 1] === "/") end -= 1;
  return path.slice(0, end);
}

function lastSegment(path: Bytes): Bytes {
  return path.slice(path.lastIndexOf("/") + 1);
}

function cleanPath(path: Bytes): Bytes {
  const rooted = path.startsWith("/");
  const kept: Bytes[] = [];
  for (const [segment] of path.matchAll(/[^/]+/g)) {
    if (segment === ".." && (kept.length > 0 ? kept.at(-1) !== ".." : rooted)) kept.pop();
    else if (segment !== ".") kept.push(segment);
  }
  return (rooted ? "/" : "") + kept.join("/") || ".";
}

const base = define([param.string], ([path]) => (path === "" ? "." : lastSegment(withoutTrailingSlashes(path)) || "/"));
const clean = define([param.string], ([path]) => cleanPath(path));
const dir = define([param.string], ([path]) => cleanPath(path.slice(0, path.lastIndexOf("/") + 1)));
const isAbs = define([param.string], ([path]) => path.startsWith("/"));
const ext = define([param.string], ([path]) => {
  const name = lastSegment(path);
  return name.includes(".") ? name.slice(name.lastIndexOf(".")) : "";
});

export const pathFunctions: FunctionTable = {
  base,
  clean,
  dir,
  ext,
  isAbs,
  osBase: base,
  osClean: clean,
  osDir: dir,
  osExt: ext,
  osIsAbs: isAbs,
};
