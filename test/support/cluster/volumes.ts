import { admin, kind, type Scenario, unique } from "./cluster.ts";

/** Nothing provisions volumes here, so this makes one for a PersistentVolumeClaim. Resolves to its `hostPath`. */
export async function volumeFor(
  scenario: Scenario,
  claimRef: { readonly namespace: string; readonly name: string },
): Promise<object> {
  const [Volume, name] = [kind("v1", "PersistentVolume"), unique("keelson-test")];
  const hostPath = { path: `/var/lib/${name}`, type: "DirectoryOrCreate" };
  const spec = { accessModes: ["ReadWriteOnce"], capacity: { storage: "10Gi" }, hostPath, claimRef };
  await admin.create(Volume, { metadata: { name }, spec });
  scenario.onTestFinished(() => admin.delete(Volume, { name }));
  return hostPath;
}
