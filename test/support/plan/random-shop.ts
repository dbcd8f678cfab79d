/** An application that uses every module, and random edits of its manifests. */
import type { JsonObject } from "../../../src/formats/json.ts";
import { serverImages } from "../../../tools/image/redis.ts";
import { cluster } from "../cluster/cluster.ts";
import {
  account,
  configMap,
  copier,
  deployment,
  operator,
  patch,
  redkey,
  ref,
  widget,
  widgetCrd,
} from "./manifests.ts";

export const initialShop = {
  /** The ConfigMaps that a pipeline copies, each with its value. */
  sources: { a: 0, b: 0 } as Readonly<Record<string, number>>,
  hasCopier: true,
  /** A Patch labels the copies with it, and another puts the copy of `settings` into the pods of `api`. */
  team: "red" as string | undefined,
  settings: 0,
  /** What `api` and its worker migrate to, by their own manifests. */
  api: { tag: 1, trigger: 0 },
  /** What `web` migrates to, by way of a Patch. */
  release: { tag: 1, trigger: 0 },
  hasNoteField: true,
  notes: { one: 0, two: 0 } as Readonly<Record<string, number>>,
  cache: { primaries: 3, policy: "noeviction", cpu: 1, upgradeStrategy: "Rolling" },
};
export type Shop = typeof initialShop;
type Edit = (shop: Shop, pick: <T>(choices: readonly T[]) => T) => Partial<Shop>;

const toggled = (all: Readonly<Record<string, number>>, name: string) =>
  name in all ? Object.fromEntries(Object.entries(all).filter(([key]) => key !== name)) : { ...all, [name]: 0 };
const bumped = (all: Readonly<Record<string, number>>, name: string) => ({ ...all, [name]: (all[name] ?? 0) + 1 });

/** A release makes at most one edit of each group. Two of one group could end differently if applied in another order. */
export const editGroups: Readonly<Record<string, readonly Edit[]>> = {
  pipelines: [
    ({ sources }, pick) => ({ sources: toggled(sources, pick(["a", "b", "c"])) }),
    ({ sources }, pick) => ({ sources: bumped(sources, pick(["a", "b", "c"])) }),
    ({ hasCopier }) => ({ hasCopier: !hasCopier }),
    ({ settings }) => ({ settings: settings + 1 }),
  ],
  patches: [({ team }, pick) => ({ team: pick(["red", "blue", undefined].filter((one) => one !== team)) })],
  migrations: [
    ({ api }) => ({ api: { ...api, tag: 3 - api.tag } }),
    ({ api }) => ({ api: { ...api, trigger: api.trigger + 1 } }),
  ],
  patchedMigrations: [
    ({ release }) => ({ release: { ...release, tag: 3 - release.tag } }),
    ({ release }) => ({ release: { ...release, trigger: release.trigger + 1 } }),
  ],
  crds: [
    ({ hasNoteField }) => ({ hasNoteField: !hasNoteField }),
    ({ notes }, pick) => ({ notes: toggled(notes, pick(["one", "two", "three"])) }),
  ],
  redkey: [
    ({ cache }) => ({ cache: { ...cache, primaries: 7 - cache.primaries } }),
    ({ cache }) => ({ cache: { ...cache, policy: cache.policy === "noeviction" ? "volatile-lru" : "noeviction" } }),
    ({ cache }, pick) => ({ cache: { ...cache, cpu: cache.cpu + 1, upgradeStrategy: pick(["Rolling", "Recreate"]) } }),
  ],
};

export function manifestsOf(shop: Shop, ns: string): JsonObject[] {
  const { sources, hasCopier, team, settings, api, release, hasNoteField, notes, cache } = shop;
  const image = (tag: number): string => `${cluster.images.notes}:${tag}`;
  const container = { command: ["node", "-e", "setInterval(() => {}, 1e6)"] };
  const migration = { enabled: "true", command: '["node", "-e", "0"]' };
  const reverts = { deletionPolicy: "Revert" };
  const copies = ref(ns, "ConfigMap", undefined, { labelSelector: { matchLabels: { role: "copy" } } });
  const annotating = (key: string, value: string): string =>
    `metadata: {annotations: {${key}: "{{ (index . 1).data.${value} }}"}}`;
  const releasing = `spec: {template: {${annotating("keelson.dev/migration-trigger", "trigger")}, spec: {containers: [{name: app, image: "{{ (index . 1).data.image }}"}]}}}`;
  const text = { type: "string" };
  const web = deployment("web", { image: image(1), migration, container });
  return [
    ...account("writer", ns),
    widgetCrd(ns, { size: text, ...(hasNoteField && { note: text }) }),
    ...Object.entries(sources).map(([name, value]) => configMap(name, { value: String(value) }, { role: "given" })),
    configMap("settings", { value: String(settings) }, { role: "setting" }),
    configMap("release", { image: image(release.tag), trigger: String(release.trigger) }),
    ...(hasCopier ? [operator(ns, "copy", copier(ns, "given", "copy"), { deletionPolicy: "Delete" })] : []),
    operator(ns, "settings", copier(ns, "setting", "current")),
    ...(team ? [patch("team", copies, `metadata: {labels: {team: ${team}}}`, [], reverts)] : []),
    patch("reload", ref(ns, "Deployment", "api"), `spec: {template: {${annotating("settings", "value")}}}`, [
      ref(ns, "ConfigMap", "settings-current"),
    ]),
    patch("release", ref(ns, "Deployment", "web"), releasing, [ref(ns, "ConfigMap", "release")]),
    deployment("api", {
      image: image(api.tag),
      replicas: 1,
      container,
      migration: { ...migration, trigger: String(api.trigger) },
    }),
    deployment("worker", { image: image(api.tag), container, migration: { "wait-for": "deployment/api" } }),
    ...(shop === initialShop ? [web] : []),
    ...Object.keys(notes).map((name) =>
      widget(ns, name, { size: "1", ...(hasNoteField && name !== "two" && { note: name }) }),
    ),
    redkey("cache", {
      image: serverImages.valkey,
      primaries: cache.primaries,
      config: `maxmemory-policy ${cache.policy}`,
      upgradeStrategy: cache.upgradeStrategy,
      resources: { requests: { cpu: `${cache.cpu}m` } },
    }),
  ];
}
