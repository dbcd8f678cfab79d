/** Fails if folders import each other. Biome checks the layers, the modules' entries and cycles among files. */
import { readdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { inRepository } from "../common/paths.ts";
import { folderCycles, type Import } from "./folder-cycles.ts";

async function importsIn(from: string): Promise<Import[]> {
  const text = await readFile(inRepository(from), "utf8");
  const paths = text.matchAll(/(?:^(?:import|export|\}).* from |\bimport\()"(\.[^"]+\.tsx?)"/gm);
  return [...paths].map(([, path = ""]) => ({ from, to: join(dirname(from), path) }));
}

const names = await readdir(inRepository("src"), { recursive: true });
const files = names.filter((name) => /\.tsx?$/.test(name) && !/\.test(-support)?\.ts$/.test(name));
const imports = await Promise.all(files.map((name) => importsIn(join("src", name))));
for (const cycle of folderCycles(imports.flat())) {
  console.error(`Folders import each other:\n${cycle.map(({ from, to }) => `  ${from} imports ${to}`).join("\n")}`);
  process.exitCode = 1;
}
