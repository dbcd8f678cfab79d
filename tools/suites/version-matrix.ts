/** Runs the integration suite and the main end-to-end flows on each row of the version matrix, or on the rows named. */
import { parseArgs } from "node:util";
import { inRepository } from "../common/paths.ts";
import { script } from "../common/script.ts";
import { attempt, progress } from "../common/shell.ts";
import { type Versions, versionMatrix } from "../pinned-programs/versions.ts";

const suites = {
  integration: [inRepository("node_modules/.bin/vitest"), "run", "--project=integration", "--project=disruptive"],
  e2e: [process.execPath, "--import", "tsx", inRepository("tools/suites/e2e.ts"), "main"],
};

const nameOf = ({ kubernetes, etcd }: Versions): string => `${kubernetes}/${etcd}`;

await script(async (signal) => {
  const { positionals: asked } = parseArgs({ allowPositionals: true });
  const names = versionMatrix.map(nameOf);
  const unknown = asked.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Error(`there is no row "${unknown}"; choose from ${names.join(", ")}`);

  const results: string[] = [];
  for (const row of versionMatrix.filter((one) => asked.length === 0 || asked.includes(nameOf(one)))) {
    const env = { KEELSON_KUBERNETES: row.kubernetes, KEELSON_ETCD: row.etcd };
    for (const [suite, [program = "", ...args]] of Object.entries(suites)) {
      const what = `Kubernetes ${row.kubernetes}, etcd ${row.etcd}, ${suite}`;
      progress(what);
      const { code } = await attempt(program, args, { env, signal, show: true });
      if (code !== 0) process.exitCode = 1;
      results.push(`${what}: ${code === 0 ? "passed" : "FAILED"}`);
    }
  }
  console.log(results.join("\n"));
});
