/** Parses the annotations by which a workload configures its migration. */
import { type Json, parseJson, withoutNulls } from "../../../../formats/json.ts";
import { isDnsSubdomain, isLabelValue, isQualifiedName } from "../../../../formats/names.ts";
import type { Labels } from "../../../../formats/selector.ts";
import { shapeProblem } from "../../../../formats/shape.ts";
import { nearest } from "../../../../formats/text.ts";
import type { Container, EnvVar, Volume, VolumeMount } from "../../../../kube/objects/kinds.ts";
import { InvalidAnnotation } from "../errors.ts";
import type { Overrides } from "../identity.ts";
import { generic, type Profile } from "../profile.ts";
import { enabledKey, type Workload, type WorkloadRef } from "../workload.ts";
import { podShapes } from "./pod-shapes.generated.ts";
import { parseWaitFor, waitForKey } from "./wait-for.ts";

export interface MigrationOptions {
  readonly containerName?: string;
  readonly trigger: string;
  readonly serviceAccount?: string;
  readonly initContainers: readonly Container[];
  readonly sidecars: readonly Container[];
  readonly volumes: readonly Volume[];
  readonly volumeMounts: readonly VolumeMount[];
  readonly resources?: Container["resources"];
  readonly labels: Labels;
  readonly annotations: Labels;
  readonly timeout?: string;
  readonly overrides: Overrides;
  readonly env: readonly EnvVar[];
  readonly excluded: readonly string[];
  readonly onRollback: "skip" | "run";
  /** 0 is unlimited. */
  readonly maxAttempts: number;
  readonly deadlineSeconds?: number;
  readonly backoffLimit?: number;
  /** Whether a migration that has started may run again without `keelson migration retry`. */
  readonly isRepeatable: boolean;
  readonly waitFor: readonly WorkloadRef[];
  readonly needsApproval: boolean;
  /** What runs once no pod of an older version is left. */
  readonly after?: Overrides;
}

/** Annotations under the profile's prefix: `keelson.dev` or `openfga.dev`. */
export const profileKeys = [
  "container-name",
  "migration-trigger",
  "migration-service-account",
  "migration-init-containers",
  "migration-sidecars",
  "migration-volumes",
  "migration-volume-mounts",
  "migration-resources",
  "migration-labels",
  "migration-annotations",
] as const;
/** Under `keelson.dev`, for the generic profile alone. */
export const overrideKeys = [
  "migration-image",
  "migration-command",
  "migration-args",
  "migration-after-command",
  "migration-after-args",
] as const;
/** Annotations that are always under `keelson.dev`, in both profiles. A new annotation goes here. */
export const sharedKeys = [
  "migration-env",
  "migration-exclude-containers",
  "migration-on-rollback",
  "migration-max-attempts",
  "migration-deadline-seconds",
  "migration-backoff-limit",
  "migration-wait-for",
  "migration-approval",
] as const;

export function readOptions(workload: Workload, profile: Profile): MigrationOptions {
  const onTemplate = workload.spec.template.metadata?.annotations;
  const isGeneric = profile.name === "generic";
  const profiled = new AnnotationReader<(typeof profileKeys)[number] | "migration-timeout">(
    profile.prefix,
    isGeneric ? onTemplate : workload.metadata.annotations,
  );
  const keelson = new AnnotationReader<(typeof overrideKeys | typeof sharedKeys)[number]>(generic.prefix, onTemplate);
  refuseIgnoredSafeguards(workload);
  const overrides = isGeneric ? readOverrides(keelson) : {};
  const maxAttempts = keelson.count("migration-max-attempts") ?? (isGeneric ? 1 : 0);
  const backoffLimit = keelson.count("migration-backoff-limit") ?? (isGeneric ? 0 : undefined);
  const waitFor = parseWaitFor(keelson.text("migration-wait-for"));
  if (typeof waitFor === "string") throw new InvalidAnnotation(waitForKey, waitFor);
  return {
    containerName: profiled.text("container-name"),
    trigger: profiled.text("migration-trigger") ?? "",
    serviceAccount: profiled.matching("migration-service-account", isDnsSubdomain, "the name of a ServiceAccount"),
    initContainers: profiled.list<Container>("migration-init-containers", "Container", "name"),
    sidecars: profiled.list<Container>("migration-sidecars", "Container", "name"),
    volumes: profiled.list<Volume>("migration-volumes", "Volume", "name"),
    volumeMounts: profiled.list<VolumeMount>("migration-volume-mounts", "VolumeMount", "mountPath"),
    resources: profiled.json("migration-resources", "ResourceRequirements"),
    labels: profiled.map("migration-labels", isLabelValue),
    annotations: profiled.map("migration-annotations", () => true),
    timeout: isGeneric ? undefined : profiled.text("migration-timeout"),
    overrides,
    env: keelson.list<EnvVar>("migration-env", "EnvVar", "name"),
    excluded: (keelson.text("migration-exclude-containers") ?? "").split(/[\s,]+/).filter((name) => name !== ""),
    onRollback:
      keelson.matching<"skip" | "run">("migration-on-rollback", (text) => /^(skip|run)$/.test(text), "skip or run") ??
      (isGeneric ? "skip" : "run"),
    maxAttempts,
    deadlineSeconds: keelson.count("migration-deadline-seconds"),
    backoffLimit,
    isRepeatable: !isGeneric || maxAttempts !== 1 || backoffLimit !== 0,
    waitFor,
    needsApproval: keelson.matching("migration-approval", (text) => text === "required", "required") !== undefined,
    after: isGeneric ? readAfter(keelson, overrides) : undefined,
  };
}

/** `migration-wait-for` and `migration-approval` hold a migration back, so a misspelt or misplaced one blocks it. */
function refuseIgnoredSafeguards({ kind, metadata, spec }: Workload): void {
  const onTemplate = spec.template.metadata?.annotations ?? {};
  const safeguards = [waitForKey, "keelson.dev/migration-approval"];
  for (const key of safeguards) {
    if (metadata.annotations?.[key] && !onTemplate[key])
      throw new InvalidAnnotation(
        key,
        `has no effect on the ${kind} itself; move it to spec.template.metadata.annotations`,
      );
  }
  for (const [key, value] of Object.entries(onTemplate)) {
    const meant = value === "" ? undefined : nearest(key, safeguards);
    if (meant !== undefined && meant !== key) throw new InvalidAnnotation(key, `is unknown; did you mean ${meant}?`);
  }
}

/**
 * After-arguments without an after-command replace the migration's arguments. If the migration has no arguments, its
 * command is a whole command line and is not inherited.
 */
function readAfter(
  keelson: AnnotationReader<(typeof overrideKeys)[number]>,
  migration: Overrides,
): Overrides | undefined {
  const command = keelson.json<string[]>("migration-after-command", "string[]");
  const args = keelson.json<string[]>("migration-after-args", "string[]");
  if (!command?.length && !args?.length) return undefined;
  const inherited = migration.args?.length ? migration.command : undefined;
  return { image: migration.image, command: command?.length ? command : inherited, args };
}

function readOverrides(keelson: AnnotationReader<(typeof overrideKeys)[number]>): Overrides {
  const overrides = {
    image: keelson.matching("migration-image", (text) => !/\s/.test(text), "an image reference without spaces"),
    command: keelson.json<string[]>("migration-command", "string[]"),
    args: keelson.json<string[]>("migration-args", "string[]"),
  };
  if (overrides.image === undefined && !overrides.command?.length && !overrides.args?.length) {
    const choices = "keelson.dev/migration-command, keelson.dev/migration-args or keelson.dev/migration-image";
    throw new InvalidAnnotation(enabledKey, `say what to run with ${choices}`);
  }
  return overrides;
}

/** An empty annotation reads as an absent one, which is what a chart renders for an unset value. */
class AnnotationReader<Key extends string> {
  readonly #prefix: string;
  readonly #annotations: Labels;

  constructor(prefix: string, annotations: Labels = {}) {
    this.#prefix = prefix;
    this.#annotations = annotations;
  }

  text(key: Key): string | undefined {
    return this.#annotations[`${this.#prefix}/${key}`] || undefined;
  }

  matching<T extends string = string>(key: Key, fits: (text: string) => boolean, what: string): T | undefined {
    const text = this.text(key);
    if (text !== undefined && !fits(text)) throw this.#invalid(key, `must be ${what}`);
    return text as T | undefined;
  }

  count(key: Key): number | undefined {
    const fits = (text: string): boolean => /^\d+$/.test(text) && Number(text) < 2 ** 31;
    const text = this.matching(key, fits, "a whole number from 0 to 2147483647");
    return text === undefined ? undefined : Number(text);
  }

  json<T>(key: Key, type: string): T | undefined {
    const text = this.text(key);
    if (text === undefined) return undefined;
    let value: Json;
    try {
      value = parseJson(text);
    } catch (error) {
      const position = / at position (\d+)/.exec(String(error))?.[1];
      const where = position === undefined ? "" : ` at character ${Number(position) + 1}`;
      const example = type === "string[]" ? ', such as ["migrate", "up"]' : "";
      throw this.#invalid(
        key,
        `is not valid JSON${where}; write one ${type.endsWith("[]") ? "array" : "object"}${example}`,
      );
    }
    if (value === null) return undefined;
    const problem = shapeProblem(podShapes, type, value);
    if (problem !== undefined) throw this.#invalid(key, problem);
    return withoutNulls(value) as T;
  }

  list<T>(key: Key, type: string, mergeKey: keyof T & string): readonly T[] {
    const items = this.json<T[]>(key, `${type}[]`) ?? [];
    const seen = new Set<unknown>();
    for (const [index, item] of items.entries()) {
      if (seen.has(item[mergeKey])) throw this.#invalid(key, `[${index}].${mergeKey} repeats an earlier one`);
      seen.add(item[mergeKey]);
    }
    return items;
  }

  /** Drops Helm's keys, which would make the Job look like a hook or a part of the release. */
  map(key: Key, valueFits: (text: string) => boolean): Labels {
    const entries = Object.entries(this.json<Labels>(key, "string{}") ?? {});
    for (const [name, value] of entries) {
      if (!isQualifiedName(name)) throw this.#invalid(key, `${JSON.stringify(name)} is not a valid key`);
      if (!valueFits(value)) throw this.#invalid(key, `the value of ${name} is not a valid label value`);
    }
    return Object.fromEntries(entries.filter(([name]) => !name.startsWith("helm.sh/")));
  }

  #invalid(key: Key, problem: string): InvalidAnnotation {
    return new InvalidAnnotation(`${this.#prefix}/${key}`, problem);
  }
}
