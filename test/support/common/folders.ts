import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { toYaml } from "../../../src/formats/yaml/to-yaml.ts";

/** By path. Anything but text and bytes is written as YAML. */
export type Files = Readonly<Record<string, unknown>>;

export async function writeFiles(folder: string, files: Files): Promise<string> {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, typeof content === "string" || Buffer.isBuffer(content) ? content : toYaml(content));
  }
  return folder;
}

export function under(folder: string, files: Files): Files {
  return Object.fromEntries(Object.entries(files).map(([name, content]) => [`${folder}/${name}`, content]));
}

export function chartOf(name: string, files: Files, metadata: object = {}): Files {
  return { "Chart.yaml": { apiVersion: "v2", name, version: "1.0.0", ...metadata }, ...files };
}
