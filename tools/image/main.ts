import { mkdir } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { parseArgs } from "node:util";
import { script } from "../script.ts";
import { writeArchive } from "./archive.ts";
import { allImages, operatorImage } from "./images.ts";
import { defaultImage, imageNamesBeside } from "./names.ts";

await script(async (signal) => {
  const { values } = parseArgs({
    options: { image: { type: "string" }, output: { type: "string" }, examples: { type: "boolean" } },
  });
  const names = imageNamesBeside(values.image ?? defaultImage);
  const images = values.examples ? await allImages(names) : [await operatorImage(names)];
  const output = resolve(values.output ?? "build/keelson.tar");
  await mkdir(dirname(output), { recursive: true });
  await writeArchive(images, output, signal);
  console.log(`Wrote ${output} with ${images.map(({ name }) => name).join(", ")}`);
});
