/** The example in docs/architecture.md, which must show everything below the imports. */
import * as z from "zod/mini";
import { type CustomKind, column, condition } from "../../../src/kube/objects/custom-kind.ts";
import { Job } from "../../../src/kube/objects/kinds.ts";
import { controlledBy, type KubeObject, type Resource } from "../../../src/kube/objects/object.ts";
import { defineController } from "../../../src/runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../src/runtime/queue/result.ts";
import { findCondition, setConditions } from "../../../src/runtime/status/conditions.ts";
import { writeStatus } from "../../../src/runtime/status/status.ts";

// api: the kind, written once as a schema.
const schema = z.strictObject({
  spec: z.strictObject({ image: z.string() }),
  status: z.optional(z.strictObject({ conditions: z.array(condition) })),
});
type Backup = KubeObject & z.infer<typeof schema>;
const Backup: Resource<Backup> = { apiVersion: "example.com/v1", kind: "Backup", plural: "backups", namespaced: true };
export const backupKind: CustomKind = { resource: Backup, schema, columns: [column.ready] };

// decide: a pure function from what was observed to the next step.
function decide(backup: Backup, job: Job | undefined): "Starting" | "Running" | "Done" {
  if (findCondition(backup, "Ready")?.status === "True" || job?.status?.succeeded) return "Done";
  return job === undefined ? "Starting" : "Running";
}

export const backupController = defineController({
  name: "backup",
  for: Backup,
  owns: [Job],
  ownsStatus: true,
  async reconcile(backup, { cache, client }): Promise<ReconcileResult> {
    // observe
    const step = decide(backup, cache.get(Job, backup.metadata));
    // act
    if (step === "Starting") {
      const { namespace, name } = backup.metadata;
      await client.create(Job, {
        metadata: { namespace, name, ownerReferences: [controlledBy(backup)] },
        spec: {
          template: { spec: { restartPolicy: "Never", containers: [{ name: "backup", image: backup.spec.image }] } },
        },
      });
    }
    // status
    const ready = { type: "Ready", status: step === "Done" ? "True" : "False", reason: step, message: "" };
    await writeStatus(client, backup, { conditions: setConditions(backup.status?.conditions, [ready], Date.now()) });
    return done();
  },
});
