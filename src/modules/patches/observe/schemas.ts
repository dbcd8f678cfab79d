import type { KindSchema } from "../../../formats/patch/schema.ts";
import { ApiError } from "../../../kube/errors.ts";
import type { Kind } from "../../../kube/objects/object.ts";
import type { Schemas } from "../../../runtime/targets/schemas.ts";
import { Failure } from "../api/failure.ts";
import { unreachable } from "../api/request-failures.ts";

/** Throws `Failure`. */
export async function schemaOf(kind: Kind, schemas: Schemas): Promise<KindSchema> {
  const schema = await schemas.of(kind).catch((error: unknown) => {
    throw error instanceof ApiError ? new Failure("ApiUnavailable", error.message) : unreachable(error);
  });
  if (schema !== undefined) return schema;
  throw new Failure(
    "KindNotFound",
    `the cluster publishes no schema for ${kind.kind} in ${kind.apiVersion}, which a strategic merge needs; a merge patch does not`,
  );
}
