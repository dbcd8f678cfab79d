/** Converts objects as the API server will under a new CRD, and records the values that do not survive. */
import type { JsonObject } from "../../../formats/json.ts";
import { type Crd, schemaOf, servedVersionsOf, storageVersionOf, type Version, versionOf } from "../api/crd.ts";
import { WebhookError } from "../api/errors.ts";
import { isUnder, pathText, type SchemaPath, type ValuePath } from "../api/path.ts";
import { type PruneResult, pruneAndDefault } from "../schema/prune.ts";
import type { ConversionLosses } from "./losses.ts";
import { missingFrom, missingMetadata } from "./missing-values.ts";
import type { Converter } from "./webhook.ts";

export interface CrdWithConverter {
  readonly crd: Crd;
  readonly converter: Converter;
}

/** Objects as they are stored. */
export interface StoredObjects {
  readonly version: Version;
  readonly objects: readonly JsonObject[];
}

/**
 * What a write through each served version will lose. A loss that the same write has today is not new, unless the
 * stored version is no longer served and no write is left that keeps the value.
 */
export async function compareWrites(
  live: CrdWithConverter,
  next: CrdWithConverter,
  stored: StoredObjects,
  losses: ConversionLosses,
): Promise<void> {
  const storage = storageVersionOf(next.crd).name;
  const writes = new Map<string, ValuePath[][]>();
  for (const { name } of servedVersionsOf(next.crd)) writes.set(name, await lostByWrite(next, stored, name));
  const isInescapable = (index: number, path: string): boolean =>
    !writes.has(stored.version.name) &&
    [...writes.values()].every((lost) => lost[index]?.some((one) => pathText(one) === path));
  for (const [name, lost] of writes) {
    if (lost.every((paths) => paths.length === 0)) continue;
    const known = versionOf(live.crd, name)?.served ? await lostByWrite(live, stored, name).catch(noneKnown) : [];
    const message = `does not survive a write through ${name} that is stored as ${storage}`;
    for (const [index, object] of stored.objects.entries()) {
      const before = new Set(known[index]?.map(pathText));
      const isNew = (path: string): boolean => !before.has(path) || isInescapable(index, path);
      losses.add(stored.version, object, lost[index]?.filter((path) => isNew(pathText(path))) ?? [], message);
    }
  }
}

/** What another version will no longer show. `views` are the stored objects as it shows them today. */
export async function compareReads(
  next: CrdWithConverter,
  stored: StoredObjects,
  version: Version,
  views: readonly JsonObject[],
  losses: ConversionLosses,
): Promise<void> {
  const read = await convertedAlong(next, stored, [version.name]);
  for (const [index, view] of views.entries()) {
    const missing = missingFrom(view, read[index] ?? {});
    const message = "will read differently, or not at all, as objects are converted in another way";
    losses.add(version, view, notPruned(missing, readAs(next.crd, version.name, view)), message);
  }
}

async function lostByWrite(side: CrdWithConverter, stored: StoredObjects, through: string): Promise<ValuePath[][]> {
  const { name } = stored.version;
  const read = await convertedAlong(side, stored, [through, storageVersionOf(side.crd).name, name]);
  return stored.objects.map((object, index) => {
    const after = read[index] ?? {};
    return notPruned(
      [...missingFrom(object, after), ...missingMetadata(object, after)],
      readAs(side.crd, name, object),
    );
  });
}

/** The server prunes an object by the schema of each version that it converts it to. */
async function convertedAlong(
  { crd, converter }: CrdWithConverter,
  { version, objects }: StoredObjects,
  versions: readonly string[],
): Promise<JsonObject[]> {
  let current = version.name;
  let all = objects.map((object) => readAs(crd, current, object).value);
  for (const name of versions) {
    if (name === current) continue;
    all = (await converter.convert(all, name)).map((object) => readAs(crd, name, object).value);
    current = name;
  }
  return all;
}

function readAs(crd: Crd, name: string, object: JsonObject): Pick<PruneResult, "value" | "pruned"> {
  const version = versionOf(crd, name);
  return version && !crd.spec.preserveUnknownFields
    ? pruneAndDefault(object, schemaOf(version))
    : { value: object, pruned: [] };
}

/** What a version's own schema prunes is reported as a change of that schema. */
function notPruned(paths: readonly ValuePath[], { pruned }: Pick<PruneResult, "pruned">): ValuePath[] {
  return paths.filter((path) => !pruned.some((top) => isUnder(path, top as SchemaPath)));
}

/** If the current webhook cannot be called, every loss counts as new. */
function noneKnown(error: unknown): ValuePath[][] {
  if (!(error instanceof WebhookError)) throw error;
  return [];
}
