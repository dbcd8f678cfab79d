import type { Client, WriteOptions } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Pod } from "../../../kube/objects/kinds.ts";
import { gateName } from "../api/gate.ts";

/** The UID keeps the patch off a newer pod of the same name. Other scheduling gates stay. */
export async function removeGate(client: Client, { metadata }: Pod, options?: WriteOptions): Promise<void> {
  const patch = { metadata: { uid: metadata.uid }, spec: { schedulingGates: [{ name: gateName, $patch: "delete" }] } };
  await client.patch(Pod, metadata, "strategic", patch, options).catch(ignoring(404));
}
