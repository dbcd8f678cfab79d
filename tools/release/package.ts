import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { defaultRedisImage } from "../../src/modules/redkey/module.ts";
import { script } from "../common/script.ts";
import { defaultImage } from "../image/names.ts";
import { assemble } from "./assemble.ts";
import { parseReference } from "./image-reference.ts";

await script(async (signal) => {
  const text = { type: "string" } as const;
  const { values } = parseArgs({ options: { image: text, "redis-image": text, output: text } });
  const operator = parseReference(values.image ?? defaultImage, "--image");
  const redis = parseReference(values["redis-image"] ?? defaultRedisImage, "--redis-image");
  const output = resolve(values.output ?? "build/release");
  await assemble({ operator, redis }, output, signal);
  console.log(`Wrote install.yaml, the charts, the OLM bundle and the npm package to ${output}, for ${operator.text}`);
});
