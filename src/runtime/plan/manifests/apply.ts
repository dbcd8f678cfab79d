/** Applies manifests to a plan's overlay, as their deploy tool would apply them to the cluster. */
import { type JsonObject, sameJson } from "../../../formats/json.ts";
import { mergePatchBetween } from "../../../formats/patch/diff.ts";
import { inParallel } from "../../../kube/async/parallel.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { ApiError, hasCause, hasCode, UnavailableError } from "../../../kube/errors.ts";
import { groupKind } from "../../../kube/objects/known-kinds.ts";
import { asStored, mergedThreeWay } from "../../overlay/merge.ts";
import { comparable, idOf, type StoredObject, withMetadata } from "../../overlay/objects.ts";
import type { Overlay } from "../../overlay/overlay.ts";
import { addNamespaceContents } from "../kubernetes/namespaces.ts";
import { type Finding, type Ledger, plannedObjectOf, titleOf } from "../ledger.ts";
import { applierOf, isLeftOut, isRecreated, withTracking } from "./deploy-tool.ts";
import { type Manifest, type Place, placeOf, placeOfOld } from "./manifest.ts";
import { describeRefusal } from "./refusal.ts";

export interface ManifestSet {
  readonly manifests: readonly Manifest[];
  /** The manifests as they were. */
  readonly base: readonly Manifest[];
  /** For those that name none. */
  readonly namespace: string;
}

export interface Applied {
  /** The objects of the manifests that exist today. */
  readonly live: readonly StoredObject[];
  /** The manifests of the base whose objects are in none of the new ones. */
  readonly gone: readonly Manifest[];
}

/** The kinds that others depend on come first. */
const firstKinds = ["Namespace", "CustomResourceDefinition", "ServiceAccount"];
const concurrency = 32;
const maxAttempts = 5;

export async function applyManifests(ledger: Ledger, { manifests, base, namespace }: ManifestSet): Promise<Applied> {
  for (const { object } of [...manifests, ...base])
    ledger.overlay.shared.live.noteSecret(asStored(object) as StoredObject);
  const old = new Map<string, Manifest>();
  for (const manifest of base) {
    const place = await placeOfOld(ledger.overlay, manifest.object, namespace);
    if (place !== undefined) old.set(idOf(place.resource, place.ref), manifest);
  }

  const placed = new Map<string, Manifest>();
  const live: StoredObject[] = [];
  const stageOf = ({ object }: Manifest): number => {
    if (isLeftOut(object, true) || isLeftOut(object, false)) return firstKinds.length + 1;
    return firstKinds.includes(object.kind) ? firstKinds.indexOf(object.kind) : firstKinds.length;
  };
  for (let stage = 0; stage <= firstKinds.length + 1; stage += 1) {
    const isUpgrade = live.length > 0;
    const batch: [Manifest, Place][] = [];
    for (const manifest of manifests.filter((one) => stageOf(one) === stage)) {
      const place = await placeOrRefuse(ledger, manifest, namespace);
      const known = place ?? (await placeOfOld(ledger.overlay, manifest.object, namespace));
      const isFirst = known !== undefined && register(placed, manifest, known);
      if (place !== undefined && isFirst && !isLeftOut(manifest.object, isUpgrade)) batch.push([manifest, place]);
    }
    const apply = async ([manifest, place]: [Manifest, Place]): Promise<void> => {
      const previous = old.get(idOf(place.resource, place.ref))?.object;
      const found = await applyOne(ledger, manifest, place, previous);
      if (found !== undefined) live.push(found);
    };
    await inParallel(batch, apply, concurrency);
    if (stage === 0) addNamespaceContents(ledger);
  }
  return { live, gone: [...old].flatMap(([id, manifest]) => (placed.has(id) ? [] : manifest)) };
}

/** Returns false for a repeat of an earlier manifest. It throws if the two differ. */
function register(placed: Map<string, Manifest>, manifest: Manifest, place: Place): boolean {
  const { object, origin } = manifest;
  const isGenerated = object.metadata.name === `${(object.metadata as { generateName?: string }).generateName}xxxxx`;
  const id = idOf(place.resource, place.ref);
  const earlier = placed.get(id);
  if (earlier !== undefined && !isGenerated && !sameJson(earlier.object, object))
    throw new Error(
      `${origin}: ${titleOf(plannedObjectOf(place))} differs from the one at ${earlier.origin}; give only one`,
    );
  placed.set(id, earlier ?? manifest);
  return earlier === undefined;
}

async function placeOrRefuse(ledger: Ledger, manifest: Manifest, namespace: string): Promise<Place | undefined> {
  const { object } = manifest;
  const place = (overlay: Overlay): Promise<Place | undefined> =>
    placeOf(overlay, object, namespace).catch((error: unknown) => {
      if (!(error instanceof UnavailableError)) throw error;
      refuse(ledger, manifest, object, [error.message]);
      return undefined;
    });
  return ledger.attempt(`the kind ${groupKind(object)}`, place, ledger.overlay);
}

function refuse(ledger: Ledger, { origin }: Manifest, object: StoredObject, details: readonly string[]): void {
  const named = plannedObjectOf(object);
  const summary = `${titleOf(named)} is refused`;
  const finding: Finding = { severity: "Refused", reason: "Refused", object: named, origin, summary, details };
  ledger.findings.add(finding);
  ledger.refused.push({ object, finding });
}

/** Resolves to the object as it is today. */
function applyOne(
  ledger: Ledger,
  manifest: Manifest,
  place: Place,
  previous: JsonObject | undefined,
): Promise<StoredObject | undefined> {
  const { resource, ref } = place;
  const object = withMetadata(manifest.object, { namespace: undefined, ...ref });
  return ledger.attempt(titleOf(plannedObjectOf(place)), async (fork) => {
    let live: StoredObject | undefined;
    const tryOnce = async (): Promise<void> => {
      live = await fork.get(resource, ref);
      await write(fork, place, object, live, previous);
    };
    const isConflict = (error: unknown): boolean => hasCode(error, 409) && !hasCause(error, "FieldManagerConflict");
    try {
      await retryingConflicts(maxAttempts, tryOnce, { isConflict });
    } catch (error) {
      if (!(error instanceof ApiError) || fork.isBlind || isConflict(error) || hasCode(error, 401, 429)) throw error;
      refuse(ledger, manifest, object, describeRefusal(error, [object, live]));
      if (!hasCause(error, "FieldManagerConflict")) return live;
      // Whoever meets a conflict forces it next, so what follows from that is planned too.
      await write(fork, place, object, live, previous, true);
    }
    const [written] = fork.takeWritten();
    if (!(written && ledger.commit(written, { origin: manifest.origin }))) ledger.unchanged += 1;
    return live;
  });
}

async function write(
  fork: Overlay,
  { resource, ref }: Place,
  manifest: StoredObject,
  live: StoredObject | undefined,
  previous: JsonObject | undefined,
  isForced = false,
): Promise<unknown> {
  const strict = { strict: true };
  if (live === undefined || isRecreated(manifest)) {
    if (live !== undefined) await fork.client.delete(resource, ref);
    return fork.client.with({ fieldManager: "kubectl-client-side-apply" }).create(resource, manifest, strict);
  }
  const applier = applierOf(live, previous);
  const client = fork.client.with({ fieldManager: applier.manager });
  const wanted = withTracking(manifest, live, applier);
  if (applier.is === "serverSide")
    return client.apply(resource, wanted, { ...strict, force: applier.forces || isForced });
  const merged = mergedThreeWay(live, wanted, applier, await fork.schemaOf(resource)) as StoredObject;
  const patch = mergePatchBetween(comparable(live), comparable(merged));
  if (Object.keys(patch).length === 0) return undefined;
  const { resourceVersion } = live.metadata;
  return client.patch(resource, ref, "merge", withMetadata(patch, { resourceVersion }), strict);
}
