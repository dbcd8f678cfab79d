/** Pushes the image, and then the charts and the bundle that name it by digest. It never overwrites a version. */
import { cp, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import manifest from "../../package.json" with { type: "json" };
import { defaultRedisImage } from "../../src/modules/redkey/module.ts";
import { script } from "../common/script.ts";
import { attempt, run } from "../common/shell.ts";
import { buildOnBase, defaultBase, sbomPathFor } from "../image/build.ts";
import { operatorImage } from "../image/images.ts";
import { imageNamesFor } from "../image/names.ts";
import { packages } from "../pinned-programs/catalog.ts";
import { program } from "../pinned-programs/install.ts";
import { assemble, bundleFile, bundleImageFor, chartFile, charts, writeChecksums } from "./assemble.ts";
import { parseReference } from "./image-reference.ts";

await script(async (signal) => {
  const text = { type: "string" } as const;
  const { values } = parseArgs({ options: { registry: text, base: text, "redis-image": text, output: text } });
  const { registry } = values;
  if (registry === undefined) throw new Error("--registry must say where to push, as in registry.example.com/platform");
  const output = resolve(values.output ?? "build/release");
  const [crane, helm] = [await program(packages.crane, signal), await program(packages.helm, signal)];
  const lookUp = async (reference: string): Promise<string | undefined> => {
    const { code, stdout, stderr } = await attempt(crane, ["digest", reference], { signal });
    if (code === 0) return stdout.trim();
    if (/MANIFEST_UNKNOWN|NAME_UNKNOWN/.test(stderr)) return undefined;
    throw new Error(`cannot tell whether ${reference} exists: ${stderr.trim()}`);
  };
  const pinned = async (reference: string): Promise<string> => {
    const digest = await lookUp(reference);
    if (digest === undefined) throw new Error(`there is no ${reference}`);
    return `${parseReference(reference, "an image").repository}@${digest}`;
  };

  const { version } = manifest;
  const image = await operatorImage(imageNamesFor(`${registry}/keelson:${version}`));
  const later = [
    `${registry}/keelson-bundle:${version}`,
    ...charts.map((chart) => `${registry}/charts/${chart}:${version}`),
  ];
  for (const reference of later)
    if (await lookUp(reference)) throw new Error(`${reference} is published already; raise the version`);
  const redis = parseReference(await pinned(values["redis-image"] ?? defaultRedisImage), "--redis-image");
  const layout = `${output}-oci`;
  const { digest } = await buildOnBase(image, { base: values.base ?? (await defaultBase()), output: layout }, signal);
  // An existing image with the same digest is left from an interrupted run, so publishing may continue.
  if (((await lookUp(image.name)) ?? digest) !== digest)
    throw new Error(`${image.name} is published already; raise the version`);

  const images = { operator: parseReference(`${image.name}@${digest}`, "--registry"), redis };
  await assemble(images, output, signal);
  await run(crane, ["push", layout, image.name], { signal });
  await run(crane, ["push", join(output, bundleFile), bundleImageFor(images)], { signal });
  // Only now is there a digest for the catalog to name the bundle by.
  await assemble(images, output, signal, await pinned(bundleImageFor(images)));
  const isLoopback = /^(localhost|127\.0\.0\.1)[:/]/.test(registry);
  for (const chart of charts) {
    const args = ["push", join(output, chartFile(chart)), `oci://${registry}/charts`, `--plain-http=${isLoopback}`];
    await run(helm, args, { signal });
  }

  const published = await Promise.all([image.name, ...later].map(pinned));
  await cp(sbomPathFor(layout), join(output, "keelson.cdx.json"));
  await writeFile(join(output, "published.txt"), `${published.join("\n")}\n`);
  await writeChecksums(output);
  console.log(published.join("\n"));
});
