/** A custom kind is written once, as a zod schema. Its types, its CRD and its reference page all come from that. */
import * as z from "zod/mini";
import type { JsonObject } from "../../formats/json.ts";
import type { Resource } from "./object.ts";

export interface CustomKind {
  readonly resource: Resource;
  /** Of `spec` and `status`. */
  readonly schema: z.ZodMiniObject;
  /** Such as `shortNames` and `categories`. */
  readonly names?: JsonObject;
  readonly columns: readonly JsonObject[];
  /** The fields that `kubectl scale` writes and reads. */
  readonly scale?: { readonly specReplicasPath: string; readonly statusReplicasPath: string };
}

/** `schema` with a description and any other keywords of a CRD's schema, such as `x-kubernetes-list-type`. */
export function described<T extends z.ZodMiniType>(description: string, schema: T, keywords: JsonObject = {}): T {
  return schema.check(z.meta({ description, ...keywords }));
}

export function optional<T extends z.ZodMiniType>(
  description: string,
  schema: T,
  keywords?: JsonObject,
): z.ZodMiniOptional<T> {
  return z.optional(described(description, schema, keywords));
}

export interface ValidationRule {
  /** In CEL. One that mentions `oldSelf` runs on updates only. */
  readonly rule: string;
  readonly message: string;
  readonly fieldPath?: string;
}

/** Keywords for `described`. Only an API server runs the rules; `specProblem` does not. */
export function validationRules(...rules: readonly ValidationRule[]): JsonObject {
  return { "x-kubernetes-validations": rules.map((rule) => ({ ...rule })) };
}

/** An object that the API server stores whole, whatever its fields. */
export const anyObject = z
  .looseObject({})
  .check(z.meta({ "x-kubernetes-preserve-unknown-fields": true })) as z.ZodMiniType<JsonObject>;

export const intOrString = z.union([z.int(), z.string()]).check(z.meta({ "x-kubernetes-int-or-string": true }));
export const int32 = z.int().check(z.meta({ format: "int32" }));
export const int64 = z.int().check(z.meta({ format: "int64" }));
export const textMap = z.record(z.string(), z.string());

export const labelSelector = z.strictObject({
  matchLabels: optional("Keys and the values that they must have.", textMap),
  matchExpressions: optional(
    "Requirements that must all hold.",
    z.array(
      z.strictObject({
        key: z.string(),
        operator: described("In, NotIn, Exists or DoesNotExist.", z.string()),
        values: optional("For In and NotIn.", z.array(z.string())),
      }),
    ),
  ),
});

export const condition = z.strictObject({
  type: z.string().check(z.maxLength(316)),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string().check(z.minLength(1), z.maxLength(1024)),
  message: z.string().check(z.maxLength(32768)),
  lastTransitionTime: z.string().check(z.meta({ format: "date-time" })),
  observedGeneration: z.optional(int64),
});

const ready = '.status.conditions[?(@.type=="Ready")]';

/** For `kubectl get`, of a kind with a Ready condition. */
export const column = {
  ready: { name: "Ready", type: "string", jsonPath: `${ready}.status` },
  reason: { name: "Reason", type: "string", jsonPath: `${ready}.reason` },
  message: { name: "Message", type: "string", jsonPath: `${ready}.message`, priority: 1 },
  age: { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
};

export const listedByType = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] };

/** The first thing that an API server with strict validation would refuse in `spec`. It quotes no value. */
export function specProblem({ schema }: CustomKind, { spec }: JsonObject): string | undefined {
  return shapeIssue(schema, { spec });
}

export function shapeIssue(schema: z.ZodMiniType, value: unknown): string | undefined {
  const [issue] = z.safeParse(schema, value).error?.issues ?? [];
  if (issue === undefined) return undefined;
  const path = issue.path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`)).join("");
  if (issue.code === "unrecognized_keys") return `${path}.${issue.keys[0]} is not a known field`;
  if (issue.code === "invalid_value") return `${path} must be one of ${issue.values.join(", ")}`;
  if (issue.code === "too_small" || issue.code === "too_big")
    return `${path} is too ${issue.code === "too_big" ? "long" : "short"}`;
  if (issue.code !== "invalid_type") return `${path} is not valid`;
  return `${path} must be ${/^[aeiou]|^record/.test(issue.expected) ? "an" : "a"} ${issue.expected === "record" ? "object" : issue.expected}`;
}
