import { inParallel } from "../../../kube/async/parallel.ts";
import { hasCode } from "../../../kube/errors.ts";
import { type Ledger, plannedObjectOf, titleOf } from "../ledger.ts";
import { isHook, keptBy } from "./deploy-tool.ts";
import { type Manifest, placeOfOld } from "./manifest.ts";
import { describeRefusal } from "./refusal.ts";

/** Deletes the objects whose manifests are gone, as their deploy tool would. `because` ends each summary. */
export async function prune(
  ledger: Ledger,
  gone: readonly Manifest[],
  namespace: string,
  because: string,
): Promise<void> {
  const pruneOne = ({ object: manifest, origin }: Manifest): Promise<void> =>
    ledger.attempt(`the deletion of ${titleOf(plannedObjectOf(manifest))}`, async (fork) => {
      const place = await placeOfOld(ledger.overlay, manifest, namespace);
      const live = place && (await fork.get(place.resource, place.ref));
      if (place === undefined || live === undefined || isHook(manifest)) return;
      const object = plannedObjectOf(live);
      const kept = keptBy(live);
      if (kept !== undefined) {
        const summary = `${titleOf(object)} has no manifest any more, and stays because of ${kept}`;
        return void ledger.findings.add({ severity: "Change", reason: "Kept", object, origin, summary });
      }
      try {
        await fork.client.delete(place.resource, place.ref);
      } catch (error) {
        if (!hasCode(error, 400, 403, 409, 422)) throw error;
        const [summary, details] = [`${titleOf(object)} may not be deleted`, describeRefusal(error, [live])];
        ledger.findings.add({ severity: "Refused", reason: "Refused", object, origin, summary, details });
      }
      for (const entry of fork.takeWritten()) ledger.commit(entry, { origin, because });
    });
  await inParallel(gone, pruneOne);
}
