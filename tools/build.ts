import { rm } from "node:fs/promises";
import { bundle } from "./bundle.ts";
import { inRepository } from "./places.ts";

await rm(inRepository("dist"), { recursive: true, force: true });
await bundle(inRepository("src/main.ts"), inRepository("dist"));
