import { join } from "node:path";
import { folderFiles, programFiles } from "./files.ts";
import type { ImageFile } from "./image.ts";

/** The files of a conda prefix that Python needs, with its installed packages. */
export async function pythonFiles(prefix: string): Promise<ImageFile[]> {
  const home = join(prefix, "lib/python3.13");
  const library = (await folderFiles(home, home)).filter(
    ({ path }) => !/\/(__pycache__|idlelib|pip|config-[^/]*)\//.test(path),
  );
  const extensions = library.map(({ path }) => path).filter((path) => path.endsWith(".so"));
  return [
    ...library.filter(({ path }) => !extensions.includes(path)),
    ...(await programFiles([join(prefix, "bin/python3.13"), ...extensions], prefix, prefix)),
  ];
}
