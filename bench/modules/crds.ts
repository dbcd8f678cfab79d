import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { JsonObject } from "../../src/formats/json.ts";
import { parseDocuments } from "../../src/formats/yaml/manifests.ts";
import { toYaml } from "../../src/formats/yaml/to-yaml.ts";
import { Client } from "../../src/kube/client/client.ts";
import { locateCluster } from "../../src/kube/config/locate.ts";
import { crdWith, integer, object, text, version } from "../../src/modules/crds/api/crd.test-support.ts";
import { Crd, crdIn, resourceOf } from "../../src/modules/crds/api/crd.ts";
import type { Schema } from "../../src/modules/crds/api/schema.ts";
import { diffAll } from "../../src/modules/crds/diff/diff.ts";
import { awaitEstablished } from "../../src/modules/crds/observe/crds.ts";
import { startLocalCluster } from "../../tools/cluster/local.ts";
import { inRepository } from "../../tools/common/paths.ts";
import { attempt, run } from "../../tools/common/shell.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { median, report, seconds } from "../harness/report.ts";
import type { Settings } from "../harness/settings.ts";

const count = 50_000;
const rounds = 3;
const printPeakRss =
  'data:text/javascript,process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))';

/** Times `crd check` for the removal of a field that one object in a thousand uses, against `kubectl get`. */
export async function crdCheck({ signal }: Settings): Promise<void> {
  const cluster = await startLocalCluster("control-plane", signal);
  const client = Client.connect(await locateCluster(cluster)).with({ signal });
  try {
    const ports = { type: "array", items: object({ name: text, port: integer }) };
    const withFields = (more: Record<string, Schema>): Crd => crdWith([version("v1", { note: text, ports, ...more })]);
    const live = await client.create(Crd, withFields({ rare: text }));
    await awaitEstablished(client, live.metadata, 60_000);
    const common = { note: "x".repeat(300), ports: [80, 443, 8080, 9090].map((port) => ({ name: `p${port}`, port })) };
    const queue = Array.from({ length: count }).keys();
    const fill = async (): Promise<void> => {
      for (const index of queue) {
        const spec = { ...common, rare: index % 1000 === 0 ? "x" : undefined };
        await client.create(resourceOf(live, "v1"), {
          metadata: { namespace: "default", name: `w${index}` },
          spec,
        } as never);
      }
    };
    await Promise.all(Array.from({ length: 32 }, fill));

    const file = join(cluster.folder ?? "", "next.json");
    await writeFile(file, JSON.stringify(withFields({})));
    const [node, kubectl] = [await program(packages.node24, signal), await program(packages.kubectl, signal)];
    const options = { signal, env: { KUBECONFIG: cluster.kubeconfig } };
    const [ours, theirs, peaks]: [number[], number[], number[]] = [[], [], []];
    const check = async (): Promise<void> => {
      const { stdout, stderr } = await attempt(
        node,
        ["--import", printPeakRss, inRepository("dist/main.js"), "crd", "check", file],
        options,
      );
      if (!stdout.includes(`(${count / 1000} objects)`)) throw new Error(`the check went wrong: ${stdout}${stderr}`);
      peaks.push(Number(/peak (\d+)/.exec(stderr)?.[1]) / 1024);
    };
    for (let round = 0; round < rounds; round += 1) {
      theirs.push(await seconds(() => run("sh", ["-c", '"$0" get widgets -A -o json >/dev/null', kubectl], options)));
      ours.push(await seconds(check));
    }
    const [ratio, peak] = [median(ours) / median(theirs), Math.max(...peaks)];
    const times = `${median(ours).toFixed(1)} s, ${ratio.toFixed(2)} times kubectl's ${median(theirs).toFixed(1)} s`;
    report(`check of ${count} objects, median of ${rounds}`, times, { text: "no slower", met: ratio <= 1 });
    report("its peak RSS", `${peak.toFixed(0)} MiB`, { text: "under 150 MiB", met: peak < 150 });
  } finally {
    client.close();
    await cluster.stop();
  }
}

export async function crdDiff(): Promise<void> {
  const tree = (depth: number, maximum: number): Schema =>
    depth === 0
      ? ({
          ...integer,
          maximum,
          description: "What this field is for, in about as many words as is usual. ".repeat(2),
        } as Schema)
      : object(
          Object.fromEntries(
            Array.from({ length: 9 }, (_, i) => [`field${i}`, tree(depth - 1, i === 0 ? maximum : 100)]),
          ),
        );
  const texts = [100, 99].map((maximum) => toYaml(crdWith([version("v1", { tree: tree(4, maximum) })])));
  const [parsing, comparing]: [number[], number[]] = [[], []];
  for (let round = 0; round < 5; round += 1) {
    let values: JsonObject[] = [];
    parsing.push(
      await seconds(() => {
        values = texts.map((yaml) => parseDocuments(yaml, "")[0]?.value as JsonObject);
      }),
    );
    comparing.push(
      await seconds(async () => {
        const [old = [], next = []] = values.map((value) => [crdIn(value, "")]);
        if (!(await diffAll(old, next, false)).findings.some(({ rule }) => rule === "bound-tightened"))
          throw new Error("the diff missed the change");
      }),
    );
  }
  const ratio = 1 + median(comparing) / median(parsing);
  const what = `diff of two CRDs of ${((texts[0]?.length ?? 0) / 2 ** 20).toFixed(1)} MB, parsing included`;
  report(what, `${ratio.toFixed(2)} times the parsing (${median(parsing).toFixed(2)} s)`, {
    text: "at most 2",
    met: ratio <= 2,
  });
}
