/** The page's files, which the build puts in `ui/` beside the bundle. */
import { readFile } from "node:fs/promises";

export interface Asset {
  readonly type: string;
  readonly body: string;
}

const types = {
  "index.html": "text/html",
  "main.js": "text/javascript",
  "main.css": "text/css",
  "icon.svg": "image/svg+xml",
};

/** By their paths in a URL. They are read once, so no request ever names a file. */
export async function loadAssets(): Promise<Map<string, Asset>> {
  const assets = Object.entries(types).map(async ([name, type]): Promise<[string, Asset]> => {
    const body = await readFile(new URL(`ui/${name}`, import.meta.url), "utf8").catch((cause: unknown) => {
      throw new Error("this build has no web page; the operator's image leaves it out, so use the npm package", {
        cause,
      });
    });
    return [`/${name}`, { type, body }];
  });
  return new Map(await Promise.all(assets));
}
