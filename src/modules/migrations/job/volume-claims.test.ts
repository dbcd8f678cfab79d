import { expect, test } from "vitest";
import { optIn, template, workload } from "../gate/fixtures.test-support.ts";
import { planFor } from "./plan.ts";

const settings = { backoffLimit: 3, activeDeadlineSeconds: 0, ttlSecondsAfterFinished: 300, logTail: true };
test("a StatefulSet's Job has a read-only placeholder for each PersistentVolumeClaim, unless migration-volumes supplies the volume", () => {
  const volumeMounts = ["data", "logs"].map((name) => ({ name, mountPath: `/${name}` }));
  const podTemplate = template(
    "",
    { ...optIn, "keelson.dev/migration-volumes": '[{"name":"logs","emptyDir":{}}]' },
    { containers: [{ name: "app", image: "app:1", volumeMounts }] },
  );
  const { job } = planFor(
    workload("StatefulSet", {
      template: podTemplate,
      volumeClaimTemplates: volumeMounts.map(({ name }) => ({ metadata: { name } })),
    }),
    settings,
  );
  expect([job.metadata.name, job.spec.template.spec.containers[0].volumeMounts]).toEqual([
    "app-sts-migrate",
    [{ name: "keelson-no-claim", mountPath: "/data", readOnly: true }, volumeMounts[1]],
  ]);
});
