import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build, type Plugin } from "esbuild";
import { inRepository } from "./common/paths.ts";
import { bundleSbomName, keelsonComponent, npmComponent, sbomText } from "./sbom.ts";

/** Importing `node:http` as an ES module reads all its exports, and one of them loads the whole of `fetch`. */
const leanHttp: Plugin = {
  name: "lean-http",
  setup(plugin): void {
    plugin.onResolve({ filter: /^node:http$/ }, ({ path }) => ({ path, namespace: "lean" }));
    plugin.onLoad({ filter: /./, namespace: "lean" }, () => ({
      contents: 'module.exports = process.getBuiltinModule("node:http");',
    }));
  },
};

/**
 * tsyringe, which `@peculiar/x509` uses, throws unless `reflect-metadata` has run. Our own imports of that polyfill are
 * not enough, because esbuild may put tsyringe in a shared chunk that runs before them.
 */
const polyfillFirst: Plugin = {
  name: "polyfill-first",
  setup(plugin): void {
    plugin.onLoad({ filter: /[\\/]tsyringe[\\/]dist[\\/]\w+[\\/]index\.js$/ }, async ({ path }) => ({
      contents: `require("reflect-metadata");\n${await readFile(path, "utf8")}`,
    }));
  },
};

/** The page shares files of `formats` with the server, and uses none of their functions that need Node.js. */
const withoutNodeImports: Plugin = {
  name: "without-node-imports",
  setup(plugin): void {
    plugin.onResolve({ filter: /^node:/ }, ({ path }) => ({ path, external: true, sideEffects: false }));
  },
};

/** Bundles each entry into `folder`, a lone one as `main.js`, with a chunk for each lazy import and the licences and an SBOM of what it contains. */
export async function bundle(entry: string | Record<string, string>, folder: string): Promise<void> {
  const { metafile } = await build({
    absWorkingDir: inRepository("."),
    entryPoints: typeof entry === "string" ? { main: entry } : entry,
    outdir: folder,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    // V8 keeps source text in memory, so less of it is less memory. Names stay, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    legalComments: "none",
    metafile: true,
    plugins: [leanHttp, polyfillFirst],
    external: ["pg-native"],
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
    logLevel: "warning",
  });
  await writeFile(join(folder, "package.json"), '{ "type": "module" }\n');
  await writeNotices(Object.keys(metafile.inputs), folder);
}

/** Bundles the page of `keelson ui` into `folder`. It has licences and an SBOM of its own, so an image can leave it out. */
export async function bundlePage(folder: string): Promise<void> {
  const { metafile } = await build({
    absWorkingDir: inRepository("."),
    entryPoints: ["main.tsx", "main.css", "index.html", "icon.svg"].map((name) => `src/cli/ui/page/${name}`),
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: folder,
    bundle: true,
    format: "esm",
    target: "es2023",
    minify: true,
    legalComments: "none",
    metafile: true,
    plugins: [withoutNodeImports],
    logLevel: "warning",
  });
  // dagre is published with graphlib already bundled into it.
  await writeNotices([...Object.keys(metafile.inputs), "node_modules/@dagrejs/graphlib"], folder);
}

async function writeNotices(inputs: readonly string[], folder: string): Promise<void> {
  const packages = await packagesIn(inputs);
  const licences = packages.map(({ name, version, license, text }) => `${name} ${version} (${license})\n\n${text}`);
  await writeFile(join(folder, "THIRD-PARTY-LICENSES.txt"), licences.join(`\n${"-".repeat(80)}\n\n`));
  const components = packages.map(({ name, version, license }) => npmComponent(name, version, license));
  await writeFile(join(folder, bundleSbomName), sbomText(keelsonComponent, components));
}

interface Bundled {
  readonly name: string;
  readonly version: string;
  readonly license: string | undefined;
  /** The text of its licence. */
  readonly text: string;
}

function packagesIn(inputs: readonly string[]): Promise<Bundled[]> {
  const paths = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const packages = [...paths].sort().map(async (path) => {
    const folder = inRepository(path);
    const { name, version, license } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
    const file = (await readdir(folder)).find((entry) => /^licen[cs]e/i.test(entry));
    return { name, version, license, text: file === undefined ? "" : await readFile(join(folder, file), "utf8") };
  });
  return Promise.all(packages);
}
