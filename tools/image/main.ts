import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { script } from "../common/script.ts";
import { buildArchive, buildOnBase, defaultBase, sbomPathFor } from "./build.ts";
import { exampleImages, operatorImage } from "./images.ts";
import { architectures } from "./multi-arch.ts";
import { defaultImage, imageNamesFor } from "./names.ts";

await script(async (signal) => {
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    options: { image: text, output: text, base: text, platform: text, examples: { type: "boolean" } },
  });
  const names = imageNamesFor(values.image ?? defaultImage);
  const operator = await operatorImage(names);
  if (values.base === undefined && values.platform === undefined) {
    const images = [operator, ...(values.examples ? await exampleImages(names) : [])] as const;
    const output = resolve(values.output ?? "build/keelson.tar");
    await buildArchive(images, output, signal);
    return console.log(`Wrote ${output} with ${images.map(({ name }) => name).join(", ")}, and ${sbomPathFor(output)}`);
  }

  if (values.examples) throw new Error("--examples builds for this machine alone; leave out --base and --platform");
  const output = resolve(values.output ?? "build/keelson-oci");
  const wanted = values.platform === "all" ? undefined : values.platform?.split(",").map(architectureOf);
  const base = values.base ?? (await defaultBase());
  const built = await buildOnBase(operator, { base, output, architectures: wanted && [...new Set(wanted)] }, signal);
  console.log(
    `Wrote ${output} with ${operator.name}@${built.digest} for ${built.architectures.join(", ")}, and ${sbomPathFor(output)}`,
  );
});

function architectureOf(platform: string): string {
  const found = architectures.find((one) => platform === `linux/${one}`);
  if (found !== undefined) return found;
  throw new Error(`--platform takes all, or some of linux/${architectures.join(", linux/")}; not "${platform}"`);
}
