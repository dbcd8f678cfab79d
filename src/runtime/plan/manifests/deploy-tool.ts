/** How kubectl, Helm, Argo CD and Flux treat a manifest. Which of them it is shows in the live object. */
import { isJsonObject, type JsonObject, parseJson } from "../../../formats/json.ts";
import { CustomResourceDefinition } from "../../../kube/objects/kinds.ts";
import { lastAppliedAnnotation, managedFieldsOf } from "../../../kube/objects/managed-fields.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { type StoredObject, withMetadata } from "../../overlay/objects.ts";

export type Applier =
  /** Without `forces`, a field that another manager owns is a conflict. */
  | { readonly is: "serverSide"; readonly manager: string; readonly forces: boolean }
  | { readonly is: "threeWay"; readonly manager: string; readonly previous: JsonObject | undefined };

const gitOpsManagers = ["argocd-controller", "kustomize-controller", "helm-controller"];
const toolManagers = [...gitOpsManagers, "helm", "kubectl", "kubectl-client-side-apply"];

/** `base` is the manifest as it was, if the user has given it. */
export function applierOf(live: StoredObject, base: JsonObject | undefined): Applier {
  const managersBy = (operation: string): string[] =>
    managedFieldsOf(live).flatMap((one) =>
      one.operation === operation && !one.subresource ? String(one.manager) : [],
    );
  const [appliers, updaters] = [managersBy("Apply"), managersBy("Update")];
  const lastApplied = lastAppliedIn(live);
  const updater = toolManagers.find((one) => updaters.includes(one));
  const unknown = updater || lastApplied ? undefined : appliers.find((one) => !one.startsWith("keelson"));
  const applier = toolManagers.find((one) => appliers.includes(one)) ?? unknown;
  if (applier !== undefined)
    return { is: "serverSide", manager: applier, forces: applier !== "helm" && applier !== "kubectl" };
  return { is: "threeWay", manager: updater ?? "kubectl-client-side-apply", previous: lastApplied ?? base };
}

function lastAppliedIn({ metadata }: KubeObject): JsonObject | undefined {
  try {
    const parsed = parseJson(metadata.annotations?.[lastAppliedAnnotation] ?? "null");
    return isJsonObject(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

const trackingKey =
  /^(meta\.helm\.sh\/|argocd\.argoproj\.io\/(tracking-id|instance|installation-id)$|(kustomize|helm)\.toolkit\.fluxcd\.io\/name(space)?$|applyset\.kubernetes\.io\/part-of$)/;

/** The manifest with the labels and annotations that its tool adds to all that it deploys. */
export function withTracking(manifest: StoredObject, live: StoredObject, { manager }: Applier): StoredObject {
  const isTracking = ([key, value]: [string, string]): boolean =>
    trackingKey.test(key) ||
    (key === "app.kubernetes.io/managed-by" && value === "Helm") ||
    (key === "app.kubernetes.io/instance" && manager === "argocd-controller");
  const added = (["labels", "annotations"] as const).flatMap((field) => {
    const kept = Object.entries(live.metadata[field] ?? {}).filter(isTracking);
    return kept.length > 0 ? [[field, { ...Object.fromEntries(kept), ...manifest.metadata[field] }]] : [];
  });
  return withMetadata(manifest, Object.fromEntries(added));
}

/** Whether a release leaves the manifest out, as it does a test. With `isUpgrade`, so it does a hook of the install. */
export function isLeftOut(manifest: KubeObject, isUpgrade: boolean): boolean {
  const [helm, argo] = [wordsIn(manifest, "helm.sh/hook"), wordsIn(manifest, "argocd.argoproj.io/hook")];
  if (argo.length > 0) return !argo.some((phase) => /^(Pre|Post)?Sync$/.test(phase));
  return helm.length > 0 && !helm.some((phase) => phase.endsWith(isUpgrade ? "-upgrade" : "-install"));
}

export function isHook(manifest: KubeObject): boolean {
  return ["helm.sh/hook", "argocd.argoproj.io/hook"].some((key) => wordsIn(manifest, key).length > 0);
}

/** Whether each release deletes the object and creates it again. */
export function isRecreated(manifest: KubeObject): boolean {
  const options = wordsIn(manifest, "argocd.argoproj.io/sync-options");
  if (options.includes("Replace=true") && options.includes("Force=true")) return true;
  const policies = ["helm.sh", "argocd.argoproj.io"].flatMap((tool) => wordsIn(manifest, `${tool}/hook-delete-policy`));
  const deletesFirst = policies.length === 0 || policies.some((one) => /^before-?hook-?creation$/i.test(one));
  return isHook(manifest) && deletesFirst && manifest.kind !== CustomResourceDefinition.kind;
}

/** The label or annotation that makes the object's own tool leave it when its manifest is gone, if it has one. */
export function keptBy(live: StoredObject): string | undefined {
  const { labels, annotations } = live.metadata;
  const { manager } = applierOf(live, undefined);
  const isArgo = manager === "argocd-controller" || annotations?.["argocd.argoproj.io/tracking-id"] !== undefined;
  if (isArgo) return wordsIn(live, "argocd.argoproj.io/sync-options").find((one) => one === "Prune=false");
  if (annotations?.["meta.helm.sh/release-name"] !== undefined)
    return annotations["helm.sh/resource-policy"] === "keep" ? "helm.sh/resource-policy: keep" : undefined;
  const key = "kustomize.toolkit.fluxcd.io/prune";
  const isDisabled = [labels, annotations].some((one) => one?.[key] === "disabled");
  return isDisabled && labels?.["kustomize.toolkit.fluxcd.io/name"] !== undefined ? `${key}: disabled` : undefined;
}

function wordsIn({ metadata }: KubeObject, annotation: string): string[] {
  return String(metadata.annotations?.[annotation] ?? "").match(/[^\s,]+/g) ?? [];
}
