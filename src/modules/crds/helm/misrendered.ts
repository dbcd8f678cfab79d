/** Finds what a CRD gets wrong because `helm template` was given another name or namespace than its release has. */

import { valueAt } from "../../../formats/field-path.ts";
import type { Json } from "../../../formats/json.ts";
import type { Release } from "../api/helm-ownership.ts";
import { isCrd, isInCrdsFolder, type RenderedObject } from "./output.ts";

export interface Misrendered {
  readonly crd: string;
  /** Such as `the annotation cert-manager.io/inject-ca-from`. */
  readonly field: string;
}

interface Field {
  readonly name: string;
  readonly value: string;
  /** The namespace that the value refers to, if it has one. */
  readonly namespace: string | undefined;
}

const unnamed = "release-name";

/** `known` is the release's manifest, or else its live CRDs. Gives one field for each CRD. */
export function misrenderedCrds(
  objects: readonly RenderedObject[],
  known: readonly RenderedObject[],
  release: Release,
): Misrendered[] {
  const templated = objects.filter(({ source }) => !isInCrdsFolder(source));
  const wrongNamespaces = otherNamespaces(templated, known, release);
  const wrongWords = [
    ...(wrongNamespaces.length > 0 ? [release.namespace] : []),
    ...(hasOtherName(templated, known, release) ? [release.name] : []),
  ];
  return templated.filter(isCrd).flatMap((crd) => {
    const { name } = crd.metadata;
    const before = known.filter((one) => isCrd(one) && one.metadata.name === name).flatMap(fieldsOf);
    const wrong = fieldsOf(crd).find((field) => {
      const { value: old, namespace = release.namespace } = before.find((one) => one.name === field.name) ?? {};
      if (old === field.value) return false;
      if (field.value.includes(unnamed) && !release.name.includes(unnamed) && !old?.includes(unnamed)) return true;
      if (namespace === release.namespace && wrongNamespaces.includes(field.namespace ?? "")) return true;
      return old !== undefined && differsOnlyIn(old, field.value, wrongWords);
    });
    return wrong ? [{ crd: name, field: wrong.name }] : [];
  });
}

/** The namespaces that the output has in place of the release's. */
function otherNamespaces(
  objects: readonly RenderedObject[],
  known: readonly RenderedObject[],
  { namespace }: Release,
): string[] {
  const namespacesIn = (all: readonly RenderedObject[]): string[] =>
    all.flatMap((one) => [one.metadata, ...fieldsOf(one)].flatMap((field) => field.namespace || []));
  const [now, before] = [namespacesIn(objects), namespacesIn(known)];
  const added = now.filter((one) => one !== namespace && !before.includes(one));
  // A chart may name its usual namespace outright in some places, and Helm's default then shows in the others.
  const hasMoved = before.includes(namespace) && !now.includes(namespace);
  return hasMoved ? added : added.filter((one) => one === "default");
}

function hasOtherName(
  objects: readonly RenderedObject[],
  known: readonly RenderedObject[],
  { name }: Release,
): boolean {
  const instancesIn = (all: readonly RenderedObject[]): unknown[] =>
    all.flatMap(({ metadata: { labels } }) => labels?.["app.kubernetes.io/instance"] ?? labels?.release ?? []);
  const namesIn = (all: readonly RenderedObject[]): string[] =>
    all.flatMap((one) => (isCrd(one) ? [] : String(one.metadata.name)));
  const [instances, names] = [instancesIn(objects), namesIn(objects)];
  if (instances.length > 0 && instancesIn(known).includes(name)) return !instances.includes(name);
  const namedAfter = namesIn(known).filter((old) => old.includes(name));
  return (
    !namedAfter.some((old) => names.includes(old)) &&
    namedAfter.some((old) => names.some((now) => differsOnlyIn(old, now, [name])))
  );
}

/** Whether `now` is `old` with other names in the place of `words`. */
function differsOnlyIn(old: string, now: string, words: readonly string[]): boolean {
  // Names and namespaces are short, and the bound keeps the search short too.
  if (words.length === 0 || old.length > 512) return false;
  const escaped = (text: string): string => text.replace(/[^\w-]/g, "\\$&");
  const longestFirst = words.toSorted((a, b) => b.length - a.length).map(escaped);
  const parts = old.split(new RegExp(`\\b(?:${longestFirst.join("|")})\\b`));
  return new RegExp(`^${parts.map(escaped).join("[a-z0-9.-]{1,63}")}$`).test(now);
}

/** The fields of a CRD in which a chart may name its release. */
function fieldsOf(object: RenderedObject): Field[] {
  if (!isCrd(object)) return [];
  const { labels, annotations } = object.metadata;
  const client = (...path: string[]): Json | undefined =>
    valueAt(object.conversion, ["webhook", "clientConfig", ...path]);
  const field = (name: string, value: unknown, namespaceIn?: RegExp): Field[] =>
    typeof value === "string" ? [{ name, value, namespace: namespaceIn?.exec(value)?.[1] }] : [];
  return [
    ...field("the namespace of its conversion Service", client("service", "namespace"), /(.+)/),
    ...field("the name of its conversion Service", client("service", "name")),
    ...field("the URL of its conversion webhook", client("url"), /\.([^./]+)\.svc\b/),
    ...Object.entries(annotations ?? {}).flatMap(([key, value]) =>
      field(`the annotation ${key}`, value, key.includes("inject-ca-from") ? /^([^/]+)\// : undefined),
    ),
    ...Object.entries(labels ?? {}).flatMap(([key, value]) => field(`the label ${key}`, value)),
  ];
}
