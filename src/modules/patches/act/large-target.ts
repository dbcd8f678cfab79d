/**
 * A large output makes a large target, which every later pass must read. Such a target is not kept in memory while its
 * pass waits for room in the output budget: only its identity is, and it is read again afterwards.
 */
import { countValues, type OutputShare } from "../decide/output-budget.ts";
import type { Subject } from "../observe/object-reader.ts";

const maxValuesWhileWaiting = 10_000;

const readers = new WeakMap<Subject, () => Promise<Subject>>();

export function identityIfLarge(target: Subject, readAgain: () => Promise<Subject>): Subject {
  if (countValues(target) <= maxValuesWhileWaiting) return target;
  const { apiVersion, kind, metadata } = target;
  const { namespace, name, uid, resourceVersion } = metadata;
  const identity = { apiVersion, kind, metadata: { namespace, name, uid, resourceVersion } } as unknown as Subject;
  readers.set(identity, readAgain);
  return identity;
}

/** The whole of what `identityIfLarge` returned. */
export async function wholeTarget(target: Subject, share: OutputShare): Promise<Subject> {
  const readAgain = readers.get(target);
  if (readAgain === undefined) return target;
  await share.enlarge();
  return readAgain();
}
