/** Reads the CRDs of a chart whose templates do not render. */
import { cp, mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import type { Source } from "../../../formats/manifest-source.ts";
import { messageOf } from "../../../formats/text.ts";
import { type ChartSettings, chartArchiveName, renderChart } from "../../input/chart.ts";
import { crdKind } from "../../input/detect-manifests.ts";
import { MissingProgramError, runProgram } from "../../input/program.ts";
import { type InputPath, withTempFolder } from "../../input/source.ts";

/** The chart has no CRD of its own, but Helm cannot render its dependencies, which may have some. */
export class UnknownChartError extends Error {}

const subcharts = "(?:charts/[^/]+/)*";

/**
 * For a chart that does not render: the files of its `crds/`, which need no values. Helm renders a copy with no
 * templates, and so still decides which subcharts count. Throws `failure` if a template could give a CRD.
 */
export function renderCrdsFolder(chart: InputPath, settings: ChartSettings, failure: unknown): Promise<Source> {
  return withTempFolder(async (scratch) => {
    const copy = join(scratch, "chart");
    await unpack(chart.path, copy).catch(() => Promise.reject(failure));
    let hasCrds = false;
    for (const file of await filesIn(copy)) {
      const text = await readFile(join(copy, file), "latin1");
      const folder = new RegExp(`^${subcharts}(crds|templates)/`).exec(file)?.[1];
      if (folder === "crds") hasCrds = true;
      else if (!/\.md$/i.test(file) && mayGiveCrd(text, folder === "templates")) throw failure;
      if (folder === "templates" || file.endsWith("values.schema.json")) await rm(join(copy, file));
    }
    const source = await renderChart({ ...chart, path: copy }, settings).catch((error: Error) => {
      throw hasCrds || error.cause instanceof MissingProgramError
        ? failure
        : new UnknownChartError(messageOf(failure), { cause: failure });
    });
    return { ...source, from: "crds" };
  });
}

/** A template can print any file of its chart. */
function mayGiveCrd(text: string, isTemplate: boolean): boolean {
  return crdKind.test(text) || (isTemplate && /\.Files\b/.test(text) && /\bcrds\b|\*\*/.test(text));
}

/** Copies a chart's folder or archive to the folder `target`, with its subcharts unpacked. */
async function unpack(chart: string, target: string): Promise<void> {
  if ((await stat(chart)).isDirectory()) await cp(chart, target, { recursive: true, dereference: true });
  else {
    await mkdir(target);
    await runProgram("tar", ["-xzf", resolve(chart), "--strip-components=1"], { cwd: target });
  }
  for (const file of await filesIn(target))
    if (new RegExp(`^${subcharts}charts/[^/]+$`).test(file) && chartArchiveName.test(file)) {
      await unpack(join(target, file), join(target, `${file}.unpacked`));
      await rm(join(target, file));
    }
}

async function filesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  return entries.flatMap((entry) =>
    entry.isFile()
      ? join(entry.parentPath, entry.name)
          .slice(folder.length + 1)
          .replaceAll(sep, "/")
      : [],
  );
}
