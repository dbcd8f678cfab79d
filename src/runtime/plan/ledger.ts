import type { JsonObject } from "../../formats/json.ts";
import { messageOf } from "../../formats/text.ts";
import { summarizeError } from "../../kube/client/error-summary.ts";
import { ApiError, hasCode, NetworkError } from "../../kube/errors.ts";
import { groupKind } from "../../kube/objects/known-kinds.ts";
import { type Kind, type KubeObject, keyOf } from "../../kube/objects/object.ts";
import type { Entry } from "../overlay/layer.ts";
import { hasSameContent, idOf, type StoredObject } from "../overlay/objects.ts";
import type { Overlay } from "../overlay/overlay.ts";
import type { PlannedObject, Severity } from "./plan.ts";

/** Something to say about a write. It must hold no value from an object, other than its `quotes`. */
export interface Finding {
  readonly severity: Severity;
  readonly reason: string;
  readonly summary: string;
  readonly details?: readonly string[];
  readonly object?: PlannedObject;
  readonly by?: PlannedObject;
  readonly origin?: string;
  readonly cause?: Write | Finding;
  /** Texts that end some of its details, and come from these fields of its object. */
  readonly quotes?: { readonly fields: readonly string[]; readonly texts: readonly string[] };
}

/** Why an object is written. */
export interface Attribution {
  readonly cause?: Write;
  /** The Patch or the Operator that writes. */
  readonly by?: PlannedObject;
  /** The file and line of its manifest. */
  readonly origin?: string;
  /** Ends the summary, as in "with its namespace". */
  readonly because?: string;
  /** The write takes back what `by` has written before. */
  readonly givesBack?: boolean;
  /** It is shown only if something follows from it. */
  readonly isQuiet?: boolean;
  /** Removes the writer's own bookkeeping from the object, so that it is not shown. */
  readonly withoutBookkeeping?: (object: JsonObject) => JsonObject;
}

export interface Write extends Attribution {
  readonly id: string;
  readonly before: StoredObject | undefined;
  /** Has the object as this write leaves it. */
  readonly entry: Entry;
}

/** All the writes to one object. */
export interface ObjectChange<T = StoredObject> {
  /** As it is today. */
  readonly before: T | undefined;
  readonly after: T | undefined;
  readonly writes: readonly Write[];
  readonly last: Write;
}

/** Objects that a controller would create, change or delete, and that a plan cannot know. */
export interface Unforeseen {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly namePrefix: string;
  /** Absent if they are not known. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly cause: Write;
}

/** One writer may write one object this often. More means that it never settles. */
const maxRepeats = 5;

/** Collects the writes of a plan, each with its cause, and what is found about them. */
export class Ledger {
  /** The cluster with all the writes so far. */
  readonly overlay: Overlay;
  readonly writes: Write[] = [];
  readonly findings = new Set<Finding>();
  /** What could not be checked, each as a sentence. */
  readonly gaps = new Set<string>();
  readonly unforeseen: Unforeseen[] = [];
  /** The manifests that the server would refuse. */
  readonly refused: { readonly object: StoredObject; readonly finding: Finding }[] = [];
  /** How many manifests change nothing. */
  unchanged = 0;
  readonly #byObject = new Map<string, Write[]>();
  readonly #contested = new Set<string>();

  constructor(overlay: Overlay) {
    this.overlay = overlay;
  }

  /** Takes the entry into the overlay. Returns the write, unless it changes nothing. */
  commit(entry: Entry, attribution: Attribution): Write | undefined {
    const id = idOf(entry.resource, entry.ref);
    const known = this.overlay.layer.find(entry.resource, entry.ref);
    const before = known ? known.object : entry.live;
    if (hasSameContent(before, entry.object) || this.#isContested(id, attribution)) return undefined;
    const write = { ...attribution, id, before, entry };
    this.overlay.put(entry);
    this.writes.push(write);
    this.#byObject.set(id, [...this.writesTo(id), write]);
    return write;
  }

  writesTo(id: string): readonly Write[] {
    return this.#byObject.get(id) ?? [];
  }

  changesOf<T extends KubeObject>(...kinds: readonly Kind<T>[]): ObjectChange<T>[] {
    const wanted = kinds.map(groupKind);
    return [...this.#byObject.values()].flatMap((writes) => {
      const last = writes.at(-1);
      if (last === undefined || !wanted.includes(groupKind(last.entry.resource))) return [];
      return { before: last.entry.live as T | undefined, after: last.entry.object as T | undefined, writes, last };
    });
  }

  /**
   * Runs `check` on a fork of the overlay, whose writes count only if it commits them. What it may not read, and an error
   * that it throws, become gaps. `what` names the thing that it checks.
   */
  async attempt<T>(
    what: string,
    check: (fork: Overlay) => Promise<T>,
    fork: Overlay = this.overlay.fork(),
  ): Promise<T | undefined> {
    try {
      return await check(fork);
    } catch (error) {
      if (error instanceof NetworkError || hasCode(error, 401)) throw error;
      const why = error instanceof ApiError ? summarizeError(error).answer : messageOf(error);
      if (!(fork.isBlind && hasCode(error, 403))) this.gaps.add(`Cannot check ${what}: ${why}`);
      return undefined;
    } finally {
      for (const gap of fork.gaps) this.gaps.add(gap);
    }
  }

  #isContested(id: string, { by }: Attribution): boolean {
    if (by === undefined) return false;
    const writes = this.writesTo(id);
    const own = writes.filter((one) => one.by && titleOf(one.by) === titleOf(by));
    const [first] = own;
    if (first === undefined || own.length < maxRepeats) return false;
    if (!this.#contested.has(id)) {
      const object = plannedObjectOf(first.entry);
      const writers = new Set(writes.flatMap((one) => (one.by ? titleOf(one.by) : [])));
      const summary = `${titleOf(object)} never settles: it is written again and again by ${[...writers].join(" and ")}`;
      this.findings.add({ severity: "Refused", reason: "Contested", summary, object, cause: first });
    }
    this.#contested.add(id);
    return true;
  }
}

export function plannedObjectOf(what: KubeObject | Pick<Entry, "resource" | "ref">): PlannedObject {
  const [{ apiVersion, kind }, { namespace, name }] = "ref" in what ? [what.resource, what.ref] : [what, what.metadata];
  return { apiVersion, kind, ...(namespace && { namespace }), name };
}

/** As `Deployment shop/web`. */
export function titleOf(object: PlannedObject): string {
  return `${object.kind} ${keyOf(object)}`;
}

/** Whether the write removes the object that was there, even if it puts another in its place. */
export function deletes({ before, entry }: Write): boolean {
  return before !== undefined && before.metadata.uid !== entry.object?.metadata.uid;
}
