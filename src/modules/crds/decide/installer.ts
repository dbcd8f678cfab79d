/** Finds the tool that installed a live CRD, and merges a file into the CRD as that tool would. */
import { canonicalJson, isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { fieldSetOf, lastAppliedAnnotation, managedFieldsOf } from "../../../kube/objects/managed-fields.ts";
import { asJson, type Crd, hasWebhook, type LiveCrd, manifestOf, webhookAddressOf, webhookOf } from "../api/crd.ts";
import { helmManager, type Release, releaseMetadataOf, releaseOf } from "../api/helm-ownership.ts";
import { ownField } from "../api/path.ts";

export interface Installer {
  /** The field manager to write as, so that the installer's next run meets no conflict. */
  readonly manager: string;
  /** The field managers that count as the installer. */
  readonly aliases: readonly string[];
  /** The installer uses the last-applied annotation, and not server-side apply. */
  readonly isClientSide: boolean;
}

export interface MergedCrd {
  readonly installer: Installer;
  /** The file, with what other managers have added to the live CRD. */
  readonly next: Crd;
  /** The other managers whose fields the file would change. */
  readonly conflictingManagers: readonly string[];
}

type Path = readonly string[];

const ownManager = "keelson";
const handEdits = ["kubectl-edit", "kubectl-patch"];
const kubectlManagers = ["kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace"];
/** The server's name for whoever wrote an object that had no managers. */
const unknownManager = "before-first-apply";
/** The server allows 256 KiB for all annotations together. */
const maxLastAppliedBytes = 250_000;

/** Helm refuses to install over a CRD that lacks the release's label and annotations, so a new CRD gets them. */
export function planCreation(file: Crd, release: Release | undefined): MergedCrd {
  const manager = release ? helmManager : ownManager;
  const installer = { manager, aliases: [manager], isClientSide: false };
  return { installer, next: withReleaseMetadata(manifestOf(file), release), conflictingManagers: [] };
}

/** With `bringsWebhook`, the file is part of a release that has the conversion webhook too. */
export function mergeWithLive(live: LiveCrd, file: Crd, bringsWebhook = false): MergedCrd {
  const manifest = withReleaseMetadata(manifestOf(file), releaseOf(live));
  const installer = installerOf(live, manifest);
  const conflictingManagers = new Set<string>();
  const othersAt = (path: Path): string[] => managersOf(live, path).filter((one) => !installer.aliases.includes(one));
  const overwrite = (path: Path): void => {
    for (const manager of othersAt(path)) conflictingManagers.add(manager);
  };
  // Other installers add their own labels and annotations to what they apply, so those stay.
  const isKept = (path: Path): boolean =>
    othersAt(path).length > 0 ||
    managersOf(live, path).length === 0 ||
    (path[0] === "metadata" && installer.manager !== ownManager);
  const merged = (now: Json | undefined, wanted: Json | undefined, path: Path): Json | undefined => {
    if (isJsonObject(now) && (isJsonObject(wanted) || (wanted ?? null) === null)) {
      const given = isJsonObject(wanted) ? wanted : {};
      const fields = Object.keys({ ...now, ...given })
        .map((key) => [key, merged(ownField(now, key), ownField(given, key), [...path, key])])
        .filter(([, value]) => value !== undefined);
      return fields.length > 0 ? Object.fromEntries(fields) : undefined;
    }
    if ((wanted ?? null) === null) return isKept(path) ? now : undefined;
    if (now !== undefined && !sameJson(now, wanted)) overwrite(path);
    return wanted;
  };
  const [now, wanted] = conversionsToMerge(live, manifest, { isKept, overwrite, bringsWebhook });
  const { labels, annotations } = manifest.metadata;
  const declared = { metadata: { labels, annotations }, spec: { ...manifest.spec, conversion: wanted } };
  const existing = {
    metadata: { labels: live.metadata.labels, annotations: live.metadata.annotations },
    spec: { ...live.spec, conversion: now },
  };
  const { metadata, spec } = merged(asJson(existing), asJson(declared), []) as unknown as Crd;
  const isRecorded = hasLastApplied(live) && (installer.isClientSide || installer.manager === "kubectl");
  const recorded = isRecorded ? { [lastAppliedAnnotation]: lastAppliedOf(live, manifest, installer) } : undefined;
  const all = (metadata?.annotations ?? recorded) && { ...metadata?.annotations, ...recorded };
  const next = { ...manifest, metadata: { ...metadata, name: manifest.metadata.name, annotations: all }, spec };
  return { installer, next: next as Crd, conflictingManagers: [...conflictingManagers].sort() };
}

function withReleaseMetadata(manifest: Crd, release: Release | undefined): Crd {
  if (release === undefined) return manifest;
  const [{ metadata }, { labels, annotations }] = [manifest, releaseMetadataOf(release)];
  return {
    ...manifest,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...labels },
      annotations: { ...metadata.annotations, ...annotations },
    },
  };
}

function installerOf(live: LiveCrd, manifest: Crd): Installer {
  const installing = (path: Path): JsonObject[] =>
    ownersOf(live, path).filter(({ manager }) => ![...handEdits, unknownManager].includes(String(manager)));
  const ofSchema = installing(["spec", "versions"]);
  const owners = ofSchema.length > 0 ? ofSchema : installing(["spec", "group"]);
  const names = owners.map(({ manager }) => String(manager));
  const owner = owners.findLast(({ manager }) => manager !== ownManager);
  const isHelms = releaseOf(live) !== undefined;
  const name = isHelms ? helmManager : String(owner?.manager ?? ownManager);
  const isClientSide = !isHelms && owner?.operation === "Update" && hasLastApplied(live) && fitsAnnotation(manifest);
  const isKubectl = kubectlManagers.includes(name);
  const manager = isKubectl && !isClientSide ? "kubectl" : name;
  return { manager, aliases: [manager, ...names, unknownManager, ...(isKubectl ? kubectlManagers : [])], isClientSide };
}

/**
 * The live `spec.conversion` and the file's, prepared for merging: a webhook is removed as a whole, and has one
 * address.
 */
function conversionsToMerge(
  live: LiveCrd,
  manifest: Crd,
  {
    isKept,
    overwrite,
    bringsWebhook,
  }: { isKept: (path: Path) => boolean; overwrite: (path: Path) => void; bringsWebhook: boolean },
): [now: unknown, wanted: unknown] {
  const [now, wanted] = [live.spec.conversion, manifest.spec.conversion];
  const strategy = ["spec", "conversion", "strategy"];
  if (!hasWebhook(live)) return [undefined, wanted];
  if (!wanted?.strategy && isKept(strategy)) return [undefined, now];
  if (!hasWebhook(manifest)) {
    overwrite(strategy);
    return [undefined, wanted];
  }
  const [from = {}, to = {}] = [webhookOf(live)?.clientConfig, webhookOf(manifest)?.clientConfig];
  const replaced = to.url ? "service" : to.service ? "url" : undefined;
  if (replaced && from[replaced]) overwrite(["spec", "conversion", "webhook", "clientConfig", replaced]);
  // Files ship with no CA bundle, or a placeholder, for an injector to fill in.
  const isCertificate = Buffer.from(String(to.caBundle ?? ""), "base64").includes("BEGIN CERTIFICATE");
  // A release's bundle matches its new certificate, but the webhook serves the old one until the release is deployed.
  const isEarly = bringsWebhook && sameJson(webhookAddressOf(live), webhookAddressOf(manifest));
  const caBundle = (isCertificate && !isEarly) || to.url !== from.url ? to.caBundle : (from.caBundle ?? to.caBundle);
  return [
    { ...now, webhook: { ...now?.webhook, clientConfig: { ...from, ...(replaced && { [replaced]: undefined }) } } },
    { ...wanted, webhook: { ...wanted?.webhook, clientConfig: { ...to, caBundle } } },
  ];
}

function hasLastApplied({ metadata }: LiveCrd): boolean {
  return metadata.annotations?.[lastAppliedAnnotation] !== undefined;
}

function fitsAnnotation(manifest: Crd): boolean {
  return Buffer.byteLength(canonicalJson(manifest)) <= maxLastAppliedBytes;
}

/**
 * The last-applied annotation: the manifest, with the labels and annotations that the installer set earlier. Values of
 * other managers are left out, because kubectl removes whatever is in this annotation and not in its next file.
 */
function lastAppliedOf(live: LiveCrd, manifest: Crd, { aliases }: Installer): string | undefined {
  const declared = (value: Json | undefined, now: Json | undefined, path: Path): Json | undefined => {
    if (!isJsonObject(value)) {
      const managers = managersOf(live, path);
      const isOthers = managers.length > 0 && !managers.some((one) => aliases.includes(one));
      return isOthers && sameJson(value, now) ? undefined : value;
    }
    const fields = Object.entries(value)
      .map(([key, child]) => [key, declared(child, isJsonObject(now) ? ownField(now, key) : undefined, [...path, key])])
      .filter(([, child]) => child !== undefined);
    return fields.length > 0 ? Object.fromEntries(fields) : undefined;
  };
  const [earlier, given] = [manifestOf(live).metadata, manifest.metadata];
  const [labels, annotations] = (["labels", "annotations"] as const).map((key) => ({ ...earlier[key], ...given[key] }));
  const whole = { ...manifest, metadata: { ...given, labels, annotations } };
  const { metadata, spec } = declared(asJson(whole), asJson(live), []) as unknown as Crd;
  const conversion = spec.conversion?.strategy === undefined ? undefined : spec.conversion;
  const record = { ...manifest, metadata: { annotations: {}, ...metadata }, spec: { ...spec, conversion } };
  return fitsAnnotation(manifest) ? `${canonicalJson(record)}\n` : undefined;
}

function managersOf(live: LiveCrd, path: Path): string[] {
  return ownersOf(live, path).map(({ manager }) => String(manager));
}

function ownersOf(live: LiveCrd, path: Path): JsonObject[] {
  const has = (fields: Json | undefined, [step, ...rest]: Path): boolean =>
    isJsonObject(fields) && (step === undefined || has(ownField(fields, `f:${step}`), rest));
  return managedFieldsOf(live).filter((entry) => !entry.subresource && has(fieldSetOf(entry), path));
}
