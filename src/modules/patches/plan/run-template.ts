/** Runs templates with their lookups, within the memory that the caller has reserved. */

import { type Rendered, type RenderOptions, TemplateError } from "../../../formats/go-template/template.ts";
import type { Json, JsonObject } from "../../../formats/json.ts";
import { isDnsLabel, isObjectName } from "../../../formats/names.ts";
import { Semaphore } from "../../../kube/async/semaphore.ts";
import { isApiVersion, type TemplateField } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import type { RenderedPatch } from "../api/patch-types.ts";
import { type PatchTemplate, parseOutput } from "../decide/parse-output.ts";
import type { ObjectReader } from "../observe/object-reader.ts";
import { maxOutputValues, type OutputReservation, smallOutput } from "./output-budget.ts";

/** Any number of renders may run within these. One that needs more starts again, alone, within the full limits. */
const smallLimits = { steps: 20_000, totalBytes: 4 * 2 ** 20, computeMs: 100, outputBytes: smallOutput.bytes };
/** One large render at a time for each workload. */
const largeRenders = { patches: new Semaphore(1), admission: new Semaphore(1) };

export interface RunOptions extends Pick<RenderOptions, "rootFields" | "refusesMissing"> {
  /** Without one, the output must be small. */
  readonly reservation?: OutputReservation;
}

export async function runTemplate(
  text: TemplateField,
  dot: Json,
  reader: ObjectReader,
  { reservation, ...given }: RunOptions = {},
): Promise<Rendered> {
  const { signal } = reader;
  const options: RenderOptions = { ...given, signal, lookup: (...args) => lookUp(text, reader, ...args) };
  try {
    return await text.template.render(dot, { ...options, limits: smallLimits }).catch(async (error: unknown) => {
      if (!(error instanceof TemplateError && error.overLimit)) throw error;
      await reservation?.enlarge();
      const semaphore = largeRenders[reservation?.workload ?? "patches"];
      const limits = reservation === undefined ? { outputBytes: smallOutput.bytes } : undefined;
      await semaphore.acquire(signal);
      return text.template.render(dot, { ...options, limits }).finally(() => semaphore.release());
    });
  } catch (error) {
    signal?.throwIfAborted();
    if (!(error instanceof TemplateError)) throw error;
    if (error.cause instanceof Failure)
      throw error.cause.within(`${text.field}: line ${error.line}, column ${error.column}: lookup`);
    throw new Failure("RenderFailed", `${text.field}: ${error.message}`, `${text.field}: ${error.detail}`);
  }
}

async function lookUp(
  { source, template }: TemplateField,
  reader: ObjectReader,
  apiVersion: string,
  kind: string,
  namespace: string,
  name: string,
): Promise<JsonObject> {
  if (!isApiVersion(apiVersion)) throw new Failure("RenderFailed", "the API version must be VERSION or GROUP/VERSION");
  const isComputed = !source.includes(apiVersion) || !source.includes(kind);
  const resource = await reader.resolve({ apiVersion, kind }, isComputed).catch((error: unknown) => {
    if (!isComputed || !(error instanceof Failure)) throw error;
    throw new Failure(error.reason, "cannot find the kind that the template worked out", error.text);
  });
  if (resource.namespaced && namespace === "" && name !== "")
    throw new Failure("RenderFailed", `${kind} is namespaced, so looking one up by name needs a namespace`);

  const calls = template.lookups.filter((call) => (call.kind ?? kind) === kind);
  const read = {
    resource,
    namespace: (resource.namespaced && namespace) || undefined,
    name: name || undefined,
    computed: {
      namespace: resource.namespaced && !calls.some((call) => call.namespace === namespace),
      name: !calls.some((call) => call.name === name),
    },
  };
  const canExist = (read.namespace === undefined || isDnsLabel(namespace)) && (name === "" || isObjectName(name));
  const items = canExist ? await reader.read(read) : [];
  return name === "" ? { apiVersion, kind: `${kind}List`, metadata: {}, items } : (items[0] ?? {});
}

interface RenderInput extends PatchTemplate {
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
