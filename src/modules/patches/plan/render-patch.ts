/** Runs a patch template and parses its output, within the memory that the caller has reserved. */
import type { Json, JsonObject } from "../../../formats/json.ts";
import { Failure } from "../api/failure.ts";
import type { RenderedPatch } from "../api/patch-types.ts";
import { type PatchTemplate, parseOutput } from "../decide/parse-output.ts";
import type { ObjectReader } from "../observe/object-reader.ts";
import { maxOutputValues, type OutputReservation, smallOutput } from "./output-budget.ts";
import { runTemplate } from "./run-template.ts";

export interface RenderInput extends PatchTemplate {
  readonly dot: Json;
  readonly rootFields?: JsonObject;
}

class NeedsLargeReservation extends Error {}

/** An output that outgrows a small reservation is dropped, and rendered again once there is room. Throws `Failure`. */
export async function renderPatch(
  input: RenderInput,
  reader: ObjectReader,
  reservation: OutputReservation,
): Promise<RenderedPatch> {
  const { text, dot, rootFields } = input;
  const wasLarge = reservation.isLarge;
  const attempt = async (): Promise<RenderedPatch> => {
    let [values, bytes] = [0, 0];
    const isSmall = (): boolean => values <= smallOutput.values && bytes <= smallOutput.bytes;
    const output = await runTemplate(text, dot, reader, { reservation, rootFields, refusesMissing: true });
    const patch = parseOutput(input, output, (moreValues, moreBytes = 0) => {
      values += moreValues;
      bytes += moreBytes;
      if (!reservation.isLarge && !isSmall()) throw new NeedsLargeReservation();
      if (values > maxOutputValues) {
        const limit = maxOutputValues.toLocaleString("en-US");
        const problem = `the output of ${text.field} has more than ${limit} values, which is the limit`;
        throw new Failure("RenderFailed", `${problem}; make the patch smaller`);
      }
    });
    // The template may have needed a large reservation to compute, and yet have printed little.
    if (!wasLarge && isSmall()) reservation.shrink();
    return patch;
  };
  const patch = await attempt().catch((error: unknown) => {
    if (!(error instanceof NeedsLargeReservation)) throw error;
  });
  if (patch !== undefined) return patch;
  await reservation.enlarge();
  return attempt();
}
