/** What the programs that users write, Patches and Operators, may read and write. */
import { type LabelSelector, matchesSelector } from "../../formats/selector.ts";
import { CustomResourceDefinition, ServiceAccount } from "../../kube/objects/kinds.ts";
import { kindStem } from "../../kube/objects/known-kinds.ts";
import { type ServiceAccountRef, serviceAccountUsername } from "../../kube/rbac/access-review.ts";
import { idsChangingRights } from "../overlay/authorize.ts";
import { resourcesOf } from "../overlay/custom-kinds.ts";
import { idOf } from "../overlay/objects.ts";
import type { Overlay } from "../overlay/overlay.ts";
import { type Finding, type Ledger, titleOf, type Unforeseen, type Write } from "./ledger.ts";
import type { PlannedObject } from "./plan.ts";

/** It errs on the side of too many objects. What is absent selects all. */
export interface Selection {
  /** In any case, or as its plural. */
  readonly kind?: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly labelSelector?: LabelSelector;
}

export interface Watcher {
  readonly object: PlannedObject;
  readonly reads: readonly Selection[];
  readonly writes: readonly Selection[];
  /** It may compute the names of the objects that it writes. */
  readonly makesNames?: boolean;
  /** Its spec. A word that is in it has not come from a Secret. */
  readonly text: string;
}

export function overlaps(left: Selection, right: Selection): boolean {
  const agree = (one?: string, other?: string): boolean => one === undefined || other === undefined || one === other;
  return (
    agree(left.kind && kindStem(left.kind), right.kind && kindStem(right.kind)) &&
    agree(left.namespace, right.namespace) &&
    agree(left.name, right.name)
  );
}

/** Whether one of the selections has the object, before the write or after it. */
export function touches(selections: readonly Selection[], { before, entry }: Write): boolean {
  return selections.some(
    (one) =>
      overlaps(one, { ...entry.ref, kind: entry.resource.kind }) &&
      [before, entry.object].some(
        (object) => object && matchesSelector(one.labelSelector ?? {}, object.metadata.labels),
      ),
  );
}

/** The write that changes what a watcher can do: one to its ServiceAccount, to its rights, or to the CRD of a kind. */
export async function writeToFooting(
  overlay: Overlay,
  { reads, writes: written }: Pick<Watcher, "reads" | "writes">,
  account: ServiceAccountRef | undefined,
  writes: readonly Write[],
): Promise<Write | undefined> {
  const rights = account ? await idsChangingRights(overlay, serviceAccountUsername(account)) : [];
  return writes.find(({ id, before, entry }) => {
    if (account && id === idOf(ServiceAccount, account)) return before === undefined || entry.object === undefined;
    if (entry.resource.kind !== CustomResourceDefinition.kind) return rights.includes(id);
    const [resource] = resourcesOf(entry.object ?? before);
    return resource !== undefined && [...reads, ...written].some((one) => overlaps(one, { kind: resource.kind }));
  });
}

/** The watchers whose values may come from a Secret, directly or through what other watchers write. */
export function fedBySecrets(watchers: readonly Watcher[]): Watcher[] {
  const fed = new Set<Watcher>();
  const sources = new Set<Selection>([{ kind: "Secret" }]);
  for (const source of sources) {
    for (const watcher of watchers.filter(({ reads }) => reads.some((one) => overlaps(one, source)))) {
      fed.add(watcher);
      for (const one of watcher.writes) sources.add(one);
    }
  }
  return [...fed];
}

/** Reports each watcher that reads what only Kubernetes' controllers can tell: the objects they make, or a status. */
export function unforeseeableAnswers({ unforeseen, writes }: Ledger, watchers: readonly Watcher[]): Finding[] {
  const found = new Map<string, Finding>();
  for (const { object: by, reads, text } of watchers) {
    const report = (cause: Write, what: string): void => {
      const summary = `${titleOf(by)} may answer ${what}, which a plan cannot foresee`;
      found.set(`${titleOf(by)} ${cause.id}`, { severity: "Unverified", reason: "Unforeseeable", summary, by, cause });
    };
    for (const one of unforeseen)
      if (reads.some((selection) => mayHave(selection, one)))
        report(one.cause, `the ${one.kind} objects that come or go`);
    for (const write of /\.status\b/.test(text) ? writes : [])
      if (changesStatus(write) && touches(reads, write)) report(write, "its next status");
  }
  return [...found.values()];
}

function mayHave(selection: Selection, { kind, namespace, namePrefix, labels }: Unforeseen): boolean {
  return (
    selection.kind !== undefined &&
    overlaps(selection, { kind, namespace }) &&
    (selection.name ?? namePrefix).startsWith(namePrefix) &&
    (labels === undefined || matchesSelector(selection.labelSelector ?? {}, labels))
  );
}

/** A controller writes the status of a new object, and of one with a new generation. */
function changesStatus({ before, entry: { object, resource } }: Write): boolean {
  const hasStatus = "hasStatus" in resource && resource.hasStatus === true;
  return hasStatus && object !== undefined && (!before || before.metadata.generation !== object.metadata.generation);
}
