import { readFile, rm, writeFile } from "node:fs/promises";
import { bundle, bundlePage } from "./bundle.ts";
import { inRepository } from "./common/paths.ts";

await rm(inRepository("dist"), { recursive: true, force: true });
await bundle({ main: "src/main.ts", pipelines: "src/library/pipelines.ts" }, inRepository("dist"));
await bundlePage(inRepository("dist/ui"));

const types = await readFile(inRepository("src/library/types.ts"), "utf8");
const values = [
  "export declare const loadOperator: LoadOperator;",
  "export declare const createOperator: CreateOperator;",
];
await writeFile(inRepository("dist/pipelines.d.ts"), `${types}\n${values.join("\n")}\n`);
