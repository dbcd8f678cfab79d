/** Widgets that own Parts, and `keelson crd backup` and `restore` to work on them. */
import type { KubeObject, OwnerReference, Resource } from "../../../src/kube/objects/object.ts";
import { type BackupOptions, backUp } from "../../../src/modules/crds/act/backup/save.ts";
import { text } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd, type LiveCrd, resourceOf } from "../../../src/modules/crds/api/crd.ts";
import type { Result } from "../../../tools/common/shell.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cli, type Scenario } from "../cluster/cluster.ts";
import { Widgets } from "./crds.ts";

export function ownedBy({ apiVersion, kind, metadata }: KubeObject): { ownerReferences: OwnerReference[] } {
  return { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }] };
}

/** Resolves to the folder. It runs in this process, which is much quicker than the command. */
export async function backUpIn(
  { folder }: Widgets,
  names: readonly string[],
  options?: BackupOptions,
): Promise<string> {
  const crds = await Promise.all(names.map((name) => admin.get(Crd, { name })));
  return (await backUp(admin, crds as LiveCrd[], folder, () => {}, options)).folder;
}

export const withOwned: BackupOptions = { owned: { action: "save" } };

export function restoreFrom(folder: string, ...flags: string[]): Promise<Result> {
  return cli(["crd", "restore", folder, ...flags]);
}

export async function deleteCrds(...names: string[]): Promise<void> {
  for (const name of names) await admin.delete(Crd, { name });
  for (const name of names) await until(`${name} to go`, async () => !(await admin.get(Crd, { name })));
}

export interface Family {
  readonly widgets: Widgets;
  readonly parts: Resource;
  readonly partsName: string;
  /** Of the Widget and of its Part. */
  readonly ref: { readonly namespace: string; readonly name: string };
}

/** One Widget with a status, which owns one Part, as `manager` wrote them. */
export async function createFamily(scenario: Scenario, manager: string, more?: Partial<Crd["spec"]>): Promise<Family> {
  const widgets = await Widgets.create(scenario);
  const partsCrd = widgets.crd({ a: text }, undefined, { names: { kind: "Part", plural: "parts" } });
  await Promise.all([widgets.crd({ a: text }, undefined, more), partsCrd].map((crd) => widgets.install(crd, "helm")));
  const [parts, ref] = [resourceOf(partsCrd, "v1"), { namespace: widgets.namespace, name: "w" }];
  const writer = admin.with({ fieldManager: manager });
  const owner = await writer.create(widgets.resource(), { metadata: ref, spec: { a: "x" } } as never);
  await writer.patch(widgets.resource(), ref, "merge", { status: { id: "original" } }, { subresource: "status" });
  await writer.create(parts, { metadata: { ...ref, ...ownedBy(owner) }, spec: { a: "tuned" } } as never);
  return { widgets, parts, partsName: partsCrd.metadata.name, ref };
}
