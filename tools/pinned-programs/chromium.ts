import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { which } from "../common/shell.ts";
import { debianEnvironment, unpackDebian } from "./debian.ts";

export interface Chromium {
  readonly executablePath: string;
  /** What it needs beside this process's own variables. */
  readonly env: NodeJS.ProcessEnv;
}

/** The Chromium on the PATH, or else Debian's, unpacked into the cache with a font. */
export async function findChromium(signal?: AbortSignal): Promise<Chromium> {
  const installed = which("chromium");
  if (installed !== undefined) return { executablePath: installed, env: {} };
  const root = await unpackDebian(["chromium", "chromium-common", "fonts-dejavu-core"], signal);
  const fonts = join(root, "fonts.conf");
  await writeFile(
    fonts,
    `<fontconfig><dir>${root}/usr/share/fonts</dir><cachedir>${root}/fonts</cachedir></fontconfig>\n`,
  );
  const { LD_LIBRARY_PATH: libraries } = debianEnvironment(root);
  // libpulse looks for a library of its own at an absolute path.
  const pulseAudio = `${libraries.split(":")[0]}/pulseaudio`;
  return {
    executablePath: join(root, "usr/lib/chromium/chromium"),
    env: { LD_LIBRARY_PATH: `${libraries}:${pulseAudio}`, FONTCONFIG_FILE: fonts },
  };
}
