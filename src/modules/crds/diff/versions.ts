/** Compares the versions of two CRDs: which are served and stored, and their subresources and columns. */
import { sameJson } from "../../../formats/json.ts";
import { type Change, change, changeAt, unlessEmpty } from "../api/change.ts";
import {
  type Crd,
  hasWebhook,
  schemaOf,
  servedVersionsOf,
  storageVersionOf,
  storedVersionsOf,
  type Version,
  versionOf,
} from "../api/crd.ts";
import { type Finding, isAtLeast } from "../api/finding.ts";
import { diffSchemas } from "./structure.ts";

export type VersionChange = Omit<Finding, "crd">;

export function diffVersions(old: Crd, next: Crd): VersionChange[] {
  const names = new Set([...old.spec.versions, ...next.spec.versions].map(({ name }) => name));
  const [from, to] = [storageVersionOf(old), storageVersionOf(next)];
  const moved = change("storage-changed", `is the storage version in place of ${from.name}`, {
    old: from.name,
    new: to.name,
  });
  // These reach the storage version as they are from now on: all that are stored if a webhook goes, else the last one.
  const stored = hasWebhook(next) ? [] : hasWebhook(old) ? storedVersionsOf(old) : [from.name];
  const unconverted = old.spec.versions.filter(({ name }) => name !== to.name && stored.includes(name));
  return [
    ...[...names].flatMap((name) => diffVersion(old, next, name).map((one) => ({ ...one, version: name }))),
    ...(from.name === to.name ? [] : [{ ...moved, version: to.name }]),
    ...unconverted.flatMap((version) => lostInStorage(version, to)),
    ...newDivergences(old, next),
  ];
}

/** What an object of one version loses when it is stored as another with no webhook to convert it. */
export function lostInStorage(from: Version, storage: Version): VersionChange[] {
  return diffSchemas(schemaOf(from), schemaOf(storage))
    .filter(({ severity }) => severity === "loss")
    .map(({ path, probe }) => ({
      ...change("storage-lossy", `${from.name} keeps this, and the storage version ${storage.name} does not`),
      version: storage.name,
      path,
      probe: probe && { at: probe.at },
    }));
}

function diffVersion(old: Crd, next: Crd, name: string): Change[] {
  const [from, to] = [versionOf(old, name), versionOf(next, name)];
  const changes: Change[] = [];
  if (from?.served && !to?.served) changes.push(change("version-removed", "is no longer served"));
  if (to && (!from || (to.served && !from.served)))
    changes.push(change("version-added", to.served ? "is now served" : "is new"));
  if (!to && storedVersionsOf(old).includes(name)) changes.push(storedVersionRemoved(old, next));
  else if (!to && !from?.served) changes.push(change("cosmetic", "goes, and was not served"));
  if (!from || !to) return changes;
  if (old.spec.preserveUnknownFields && !next.spec.preserveUnknownFields)
    changes.push(
      changeAt([], "preserve-removed", "spec.preserveUnknownFields goes, so what is not declared is dropped"),
    );
  return [...changes, ...diffSchemas(schemaOf(from), schemaOf(to)), ...diffVersionSettings(from, to)];
}

/** Objects must move to a version that both CRDs have. */
function storedVersionRemoved(old: Crd, next: Crd): Change {
  const [now, wanted] = [storageVersionOf(old).name, storageVersionOf(next).name];
  const shared = [now, wanted, ...old.spec.versions.map(({ name }) => name)].find(
    (name) => versionOf(old, name) && versionOf(next, name),
  );
  const command =
    shared && `keelson crd migrate-storage ${old.metadata.name}${shared === now ? "" : ` --to ${shared}`}`;
  const step = command ? `run ${command}` : `apply a CRD that has both ${now} and ${wanted}`;
  return { ...change("stored-version-removed", `may still hold objects; first ${step}`), command };
}

function diffVersionSettings(old: Version, next: Version): Change[] {
  const changes: Change[] = [];
  const [from, to] = [old.subresources ?? {}, next.subresources ?? {}];
  if (!from.status !== !to.status)
    changes.push(change("subresource-changed", `the status subresource is turned ${to.status ? "on" : "off"}`));
  const isRepointed = Object.entries(from.scale ?? {}).some(
    ([key, path]) => unlessEmpty(path) && path !== to.scale?.[key],
  );
  if (isRepointed)
    changes.push(
      change("subresource-changed", `the scale subresource ${to.scale ? "points elsewhere" : "goes"}`, {
        old: from.scale,
        new: to.scale,
      }),
    );
  else if (!sameJson(from.scale, to.scale))
    changes.push(change("loosened", "the scale subresource is new or gains a path"));

  const [selected, selects] = [old, next].map(({ selectableFields }) =>
    (selectableFields ?? []).map((one) => one?.jsonPath),
  );
  for (const path of selected?.filter((one) => !selects?.includes(one)) ?? [])
    changes.push({
      ...change("selectable-field-removed", "can no longer be in a field selector"),
      path: String(path).replace(/^\./, ""),
    });
  if (selects?.some((one) => !selected?.includes(one))) changes.push(change("loosened", "more fields can be selected"));

  const columnsOf = ({ additionalPrinterColumns }: Version): unknown =>
    (additionalPrinterColumns ?? []).map((column) =>
      Object.fromEntries(Object.entries(column ?? {}).filter(([, value]) => value)),
    );
  if (!sameJson(columnsOf(old), columnsOf(next))) changes.push(change("cosmetic", "the printer columns change"));
  const deprecationOf = (one: Version): unknown => [unlessEmpty(one.deprecated), unlessEmpty(one.deprecationWarning)];
  if (!sameJson(deprecationOf(old), deprecationOf(next))) changes.push(change("cosmetic", "its deprecation changes"));
  return changes;
}

function newDivergences(old: Crd, next: Crd): VersionChange[] {
  const known = divergences(old);
  return [...divergences(next)].flatMap(([key, found]) => (known.has(key) ? [] : [found]));
}

/** With no webhook, one stored object is read and written through all served schemas. */
function divergences(crd: Crd): Map<string, VersionChange> {
  const served = hasWebhook(crd) ? [] : servedVersionsOf(crd).sort((a, b) => (a.name < b.name ? -1 : 1));
  const found = new Map<string, VersionChange>();
  for (const [index, one] of served.entries()) {
    for (const other of served.slice(0, index)) {
      const both = [...diffSchemas(schemaOf(other), schemaOf(one)), ...diffSchemas(schemaOf(one), schemaOf(other))];
      for (const { path } of both.filter(({ severity }) => isAtLeast(severity, "warn"))) {
        const diverging = change(
          "served-versions-diverge",
          `differs from ${other.name}, and no webhook converts between them`,
        );
        found.set(`${other.name} ${one.name} ${path}`, { ...diverging, version: one.name, path });
      }
    }
  }
  return found;
}
