/**
 * Works out what a write would store. The server is asked by a dry run wherever it can answer, so that defaults,
 * validation and admission are its own.
 */
import { randomUUID } from "node:crypto";
import { hashText } from "../../formats/hash.ts";
import { type Json, type JsonObject, parseJson, sameJson, stringifyJson } from "../../formats/json.ts";
import { mergePatchBetween } from "../../formats/patch/diff.ts";
import { applyMergePatch } from "../../formats/patch/merge-patch.ts";
import { timestamp } from "../../formats/time.ts";
import type { FoundResource } from "../../kube/client/discovery.ts";
import { summarizeError } from "../../kube/client/error-summary.ts";
import { ApiError, hasCode, ignoring } from "../../kube/errors.ts";
import { CustomResourceDefinition, Namespace, ServiceAccount } from "../../kube/objects/kinds.ts";
import { groupOf, type ObjectRef } from "../../kube/objects/object.ts";
import type { ApiRequest } from "../../kube/transport/api.ts";
import { denialSource } from "../status/write-errors.ts";
import { changedCrdOf, crdNameOf } from "./custom-kinds.ts";
import type { Entry } from "./layer.ts";
import { asStored } from "./merge.ts";
import { comparable, hasSameContent, type StoredObject, withMetadata } from "./objects.ts";
import { patchedInMemory } from "./patch-in-memory.ts";
import type { View } from "./view.ts";

export interface WriteCall {
  readonly request: ApiRequest;
  readonly verb: "create" | "update" | "patch" | "delete";
  readonly resource: FoundResource;
  readonly ref: ObjectRef;
  readonly subresource: string | undefined;
  /** The user to impersonate. */
  readonly as: string | undefined;
}

/** Objects of a namespace that does not exist yet are tried in this one. */
const standInNamespace = "default";

/** Resolves to the entry as the write would leave it. It throws the `ApiError` with which the server would refuse it. */
export async function tryWrite(view: View, call: WriteCall): Promise<Entry> {
  const { request, verb, resource, ref, as } = call;
  const known = view.layer.find(resource, ref);
  const crd = changedCrdOf(view.layer, resource);
  const namespace = ref.namespace === undefined ? undefined : view.layer.find(Namespace, { name: ref.namespace });
  const isAsToday = known === undefined && crd === undefined && !(namespace && !namespace.live);
  const current = verb === "create" && isAsToday ? undefined : await currentOf(view, call);
  const entry = known ?? { resource, ref, live: current, object: current };
  if (verb === "create" && current)
    throw new ApiError(request.action, 409, { reason: "AlreadyExists", message: "it exists" });
  if (current === undefined && verb !== "create" && request.contentType !== "application/apply-patch+yaml")
    throw new ApiError(request.action, 404, { reason: "NotFound", message: "it does not exist" });
  if (current === undefined && namespace && !namespace.object)
    throw new ApiError(request.action, 404, { reason: "NotFound", message: `namespace ${ref.namespace} is deleted` });

  if (verb === "delete") {
    const options = { dryRun: true };
    if (isStored(entry))
      await view.shared.live.client.with({ as }).delete(resource, ref, options).catch(unjudged(view, call));
    return { ...entry, object: undefined, submitted: undefined };
  }
  const sent = current === undefined ? (request.body as JsonObject) : undefined;
  const answer = isAsToday ? await forward(view, call).catch(unjudged(view, call)) : undefined;
  if (answer !== undefined) return { ...entry, object: answer, submitted: sent };

  const next = asStored(sent ?? (await patchedInMemory(view, current as StoredObject, request))) as StoredObject;
  if (current !== undefined && hasSameContent(current, next)) return { ...entry, object: next };
  const submitted =
    sent ?? (entry.submitted && current && (applyMergePatch(entry.submitted, difference(current, next)) as JsonObject));
  const mayAsk = !isAsToday && crd === undefined && !(call.subresource && submitted);
  const asking =
    mayAsk && (submitted ? createElsewhere(view, call, submitted, entry) : patchLive(view, call, entry, next));
  const judged = (asking && (await asking.catch(unjudged(view, call)))) || (await admitted(view, call, next, current));
  return { ...entry, object: asResult(call, current, next, judged), submitted };
}

/** Whether the server has this very object, and not an earlier one of its name. */
function isStored({ live, object }: Entry): boolean {
  return live !== undefined && live.metadata.uid === object?.metadata.uid;
}

/** A user that may write an object may lack the right to read it. */
async function currentOf(view: View, { resource, ref, as }: WriteCall): Promise<StoredObject | undefined> {
  if (as !== undefined && !view.layer.find(resource, ref))
    await view.shared.live.get(resource, ref, as).catch(ignoring(403));
  return view.get(resource, ref);
}

function difference(from: StoredObject, to: StoredObject): JsonObject {
  return mergePatchBetween(comparable(from), comparable(to));
}

async function forward({ shared: { live } }: View, { request, resource, ref, as }: WriteCall): Promise<StoredObject> {
  const { method, path, body, contentType, action } = request;
  const dryRun = { method, path, body, contentType, action, once: false, query: { ...request.query, dryRun: "All" } };
  return (await live.client
    .with({ as })
    .request(dryRun)
    .catch((error: unknown) => {
      if (hasCode(error, 409)) live.forget(resource, ref);
      throw error;
    })) as StoredObject;
}

/** The server still has the object as it was first read, so the dry run has to bring all the writes since. */
async function patchLive(view: View, call: WriteCall, { live }: Entry, next: StoredObject): Promise<StoredObject> {
  const { resource, ref, subresource, request } = call;
  const body = mergePatchBetween({ ...comparable(live ?? next), apiVersion: next.apiVersion }, comparable(next));
  const options = { subresource, dryRun: true, strict: isStrict(request) };
  return (await view.shared.live.client.patch(resource, ref, "merge", body, options)) as StoredObject;
}

/** Tries a new object under another name if its own is taken, and in another namespace if its own is new. */
async function createElsewhere(
  view: View,
  call: WriteCall,
  submitted: JsonObject,
  entry: Entry,
): Promise<StoredObject> {
  const { resource, ref, request } = call;
  const isMoved = isInNewNamespace(view, ref);
  const client = view.shared.live.client.with({ fieldManager: String(request.query?.fieldManager) });
  const create = async (name: string): Promise<StoredObject> => {
    const namespace = isMoved ? standInNamespace : ref.namespace;
    const body = withMetadata(submitted, { name, namespace, resourceVersion: undefined, uid: undefined });
    const reply = await client.create(resource, body, { dryRun: true, strict: isStrict(request) });
    // The server may have copied the name and the UID into other fields, as it does for a Job.
    const text = stringifyJson(reply).replaceAll(name, ref.name);
    const { uid } = reply.metadata;
    return withMetadata(parseJson(text.replaceAll(uid, entry.object?.metadata.uid ?? uid)) as JsonObject, ref);
  };
  return create(ref.name).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
    return create(`p${hashText(ref.name, 16)}`);
  });
}

function isInNewNamespace({ layer }: View, { namespace }: ObjectRef): boolean {
  const entry = namespace === undefined ? undefined : layer.find(Namespace, { name: namespace });
  return entry !== undefined && entry.live === undefined;
}

function isStrict({ query }: ApiRequest): boolean {
  return query?.fieldValidation === "Strict";
}

/** For `.catch`: notes an answer that says nothing about the write itself, and passes on a refusal. */
function unjudged(view: View, call: WriteCall): (error: unknown) => undefined {
  const { verb, resource, ref, as } = call;
  return (error) => {
    if (!(error instanceof ApiError)) throw error;
    const { deniedBy, answer } = summarizeError(error);
    const account = /serviceaccount "([^"]+)" not found/.exec(error.message)?.[1];
    const lacksPlanned = account !== undefined && view.layer.find(ServiceAccount, { ...ref, name: account })?.object;
    const isOutOfReach = error.code >= 502 || /failed calling webhook|does not support dry run/.test(error.message);
    const isOfStandIn = error.code === 403 && isInNewNamespace(view, ref);
    const what = `The server has not judged ${resource.kind} ${ref.name}`;
    if (deniedBy !== undefined && as === undefined) view.noteForbidden(verb, resource, ref);
    else if (lacksPlanned) view.gaps.add(`${what}, since its ServiceAccount is new too`);
    else if (isOutOfReach) view.gaps.add(`${what}: ${denialSource(error) ?? answer}`);
    else if (isOfStandIn) view.gaps.add(`${what}, since its namespace is new and ${standInNamespace} refuses it`);
    else throw error;
    return undefined;
  };
}

/** With no server to ask, only a custom object can be defaulted and validated. */
async function admitted(view: View, call: WriteCall, next: StoredObject, previous?: StoredObject): Promise<JsonObject> {
  const { resource, request } = call;
  const { admit } = view.shared;
  const isCustom = admit !== undefined && groupOf(resource).includes(".");
  const crd =
    isCustom && (await view.get(CustomResourceDefinition, { name: crdNameOf(resource) }).catch(ignoring(403)));
  if (!admit || !crd) return next;
  const { object, undecided } = await admit(crd, next, { previous, isStrict: isStrict(request) });
  for (const rule of undecided)
    view.gaps.add(`Only a server that has the new CRD ${crd.metadata.name} can check ${rule}`);
  return object;
}

/** Keeps the parts of the object that this write cannot change, and sets those that the server maintains. */
function asResult(
  call: WriteCall,
  current: StoredObject | undefined,
  next: StoredObject,
  judged: JsonObject,
): StoredObject {
  const withStatus = (object: JsonObject, status: Json | undefined): JsonObject => {
    const { status: _, ...rest } = object;
    return status === undefined ? rest : { ...rest, status };
  };
  if (current === undefined) {
    const { uid = randomUUID(), creationTimestamp = timestamp(Date.now()) } = (judged as StoredObject).metadata;
    return withMetadata(judged, {
      uid,
      creationTimestamp,
      generation: (judged as StoredObject).metadata.generation ?? 1,
    });
  }
  if (call.subresource !== undefined) return withStatus(current, judged.status) as StoredObject;
  const result = call.resource.hasStatus ? withStatus(judged, current.status) : judged;
  const { uid, creationTimestamp, generation } = current.metadata;
  const isSameSpec = sameJson(...([current, result].map((one) => ({ ...one, metadata: null })) as [object, object]));
  return withMetadata(result, {
    uid,
    creationTimestamp,
    generation: generation === undefined || isSameSpec ? generation : generation + 1,
    managedFields: next.metadata.managedFields,
  });
}
