/** CRDs in an API group of a scenario's own, and `keelson crd` to work on them. */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { stringifyJson } from "../../../src/formats/json.ts";
import { ignoring } from "../../../src/kube/errors.ts";
import type { KubeObject, Resource } from "../../../src/kube/objects/object.ts";
import { crdWith, version } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd, type LiveCrd, resourceOf, type Version } from "../../../src/modules/crds/api/crd.ts";
import type { Schema } from "../../../src/modules/crds/api/schema.ts";
import { awaitEstablished, awaitServed } from "../../../src/modules/crds/observe/crds.ts";
import type { Result } from "../../../tools/common/shell.ts";
import { admin, cli, newNamespace, type Scenario, scratchFolder, unique } from "../cluster/cluster.ts";

export function backupIn({ stderr }: Result): string {
  return /Backed up to (\S+)\./.exec(stderr)?.[1] ?? expect.unreachable(`no backup was made: ${stderr}`);
}

export async function succeeds(running: Promise<Result>): Promise<Result> {
  const result = await running;
  expect(result, `${result.stdout}${result.stderr}`).toMatchObject({ code: 0 });
  return result;
}

export class Widgets {
  readonly group = `${unique("g")}.test.keelson.dev`;
  readonly name = `widgets.${this.group}`;
  readonly namespace: string;
  readonly folder: string;

  private constructor(namespace: string, folder: string) {
    this.namespace = namespace;
    this.folder = folder;
  }

  static async create(scenario: Scenario): Promise<Widgets> {
    const widgets = new Widgets(await newNamespace(scenario), await scratchFolder(scenario));
    scenario.onTestFinished(() => widgets.#remove());
    return widgets;
  }

  /** Each CRD slows the server's OpenAPI documents, and one whose webhook has gone holds up the garbage collector. */
  async #remove(): Promise<void> {
    const all = await admin.list(Crd, { metadataOnly: true });
    for (const { metadata } of all.filter((crd) => crd.metadata.name.endsWith(`.${this.group}`))) {
      const spec = { conversion: { strategy: "None", webhook: null } };
      await admin.patch(Crd, metadata, "merge", { spec }).catch(ignoring(404));
      await admin.delete(Crd, metadata);
    }
  }

  /** With one version, and a status subresource. */
  crd(fields: Record<string, Schema>, status?: Schema, more?: Partial<Crd["spec"]>): Crd {
    return this.versioned([version("v1", fields, { subresources: { status: {} } }, status)], more);
  }

  versioned(versions: readonly Version[], more?: Partial<Crd["spec"]>): Crd {
    return crdWith(versions, more, this.group);
  }

  resource(name = "v1"): Resource {
    return resourceOf(this.versioned([]), name);
  }

  /** With no check, as `keelson` would have written it. */
  async install(crd: Crd, fieldManager = "keelson"): Promise<void> {
    const apply = (): Promise<LiveCrd> => admin.with({ fieldManager }).apply(Crd, { ...crd }, { force: true });
    const before = await admin.get(Crd, crd.metadata);
    if (before) await awaitServed(admin, before, apply, 60_000);
    else await awaitEstablished(admin, (await apply()).metadata, 60_000);
  }

  live(): Promise<LiveCrd | undefined> {
    return admin.get(Crd, { name: this.name });
  }

  async add(name: string, spec: object, status?: object, metadata: object = {}): Promise<KubeObject> {
    const ref = { namespace: this.namespace, name };
    const created = await admin.create(this.resource(), { metadata: { ...ref, ...metadata }, spec } as never);
    return status ? admin.patch(this.resource(), ref, "merge", { status }, { subresource: "status" }) : created;
  }

  get(name: string, inVersion?: string): Promise<KubeObject | undefined> {
    return admin.get(this.resource(inVersion), { namespace: this.namespace, name });
  }

  patch(name: string, body: object, subresource?: string): Promise<KubeObject> {
    return admin.patch(this.resource(), { namespace: this.namespace, name }, "merge", body, { subresource });
  }

  /** The CRDs go to its standard input. */
  run(command: string, crds: Crd | readonly Crd[], ...flags: string[]): Promise<Result> {
    const saving = command === "apply" ? ["--backup-dir", this.folder] : [];
    return cli(
      ["crd", command, "-", ...saving, ...flags],
      stringifyJson({ apiVersion: "v1", kind: "List", items: [crds].flat() }),
    );
  }

  async report(crd: Crd, ...flags: string[]): Promise<object> {
    const { code, stdout, stderr } = await this.run("check", crd, "-o=json", ...flags);
    if (stdout === "") throw new Error(stderr);
    return { code, ...JSON.parse(stdout) };
  }

  /** Resolves to the folder of a chart that has this CRD among its templates. */
  async chart(crd: Crd): Promise<string> {
    const folder = join(this.folder, unique("chart"));
    await mkdir(join(folder, "templates"), { recursive: true });
    await writeFile(join(folder, "Chart.yaml"), "apiVersion: v2\nname: widgets\nversion: 1.0.0\n");
    await writeFile(join(folder, "templates/crd.yaml"), JSON.stringify(crd, null, 2));
    return folder;
  }
}
