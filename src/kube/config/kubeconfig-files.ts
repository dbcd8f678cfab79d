import { createReadStream } from "node:fs";
import { dirname, resolve } from "node:path";
import * as z from "zod/mini";
import { type Json, withoutNulls } from "../../formats/json.ts";
import { messageOf, readLimitedText } from "../../formats/text.ts";
import { readConfigDocuments } from "../../formats/yaml/documents.ts";
import { YamlError } from "../../formats/yaml/errors.ts";

const text = z.optional(z.string());
const texts = z.optional(z.array(z.string()));

const clusterSchema = z.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": z.optional(z.boolean()),
  "tls-server-name": text,
  "proxy-url": text,
  extensions: z.optional(z.array(z.object({ name: z.string(), extension: z.optional(z.unknown()) }))),
});

const execSchema = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: texts,
  env: z.optional(z.array(z.object({ name: z.string(), value: text }))),
  installHint: text,
  provideClusterInfo: z.optional(z.boolean()),
  interactiveMode: z.optional(z.enum(["Never", "IfAvailable", "Always"])),
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  as: text,
  "as-uid": text,
  "as-groups": texts,
  "as-user-extra": z.optional(z.record(z.string(), z.array(z.string()))),
  exec: z.optional(execSchema),
  "auth-provider": z.optional(z.object({ name: z.string(), config: z.optional(z.record(z.string(), z.string())) })),
});

const contextSchema = z.object({ cluster: text, user: text, namespace: text });

const fileSchema = z.object({
  "current-context": text,
  clusters: z.optional(z.array(z.object({ name: z.string(), cluster: z.optional(clusterSchema) }))),
  users: z.optional(z.array(z.object({ name: z.string(), user: z.optional(userSchema) }))),
  contexts: z.optional(z.array(z.object({ name: z.string(), context: z.optional(contextSchema) }))),
});

type Kubeconfig = Located<z.infer<typeof fileSchema>>;
export type ClusterEntry = z.infer<typeof clusterSchema>;
export type UserEntry = z.infer<typeof userSchema>;
export type ExecEntry = z.infer<typeof execSchema>;

/** An entry, with the folder that its relative paths start from. */
export type Located<T> = T & { readonly folder: string };

export interface Selection {
  readonly cluster: Located<ClusterEntry & { name: string; server: string }>;
  readonly user: Located<UserEntry> & { readonly name?: string };
  readonly namespace?: string;
}

/** Merges `paths` as kubectl does, the first file to name an entry winning, and picks a context. */
export async function selectContext(paths: readonly string[], wanted: string | undefined): Promise<Selection> {
  const files = await Promise.all(paths.map(readKubeconfig));
  const where = paths.join(", ");
  const name = wanted ?? files.find((file) => file["current-context"])?.["current-context"];
  if (!name) throw new Error(`${where} sets no current context; pass --context`);

  const contexts = files.flatMap((file) => file.contexts ?? []);
  const context = contexts.find((entry) => entry.name === name)?.context;
  if (context === undefined) {
    const known = contexts.map((entry) => entry.name).join(", ") || "none";
    throw new Error(`context "${name}" is not in ${where}; the contexts there are: ${known}`);
  }
  const cluster = files
    .flatMap(({ clusters = [], folder }) => clusters.map((entry) => ({ ...entry.cluster, name: entry.name, folder })))
    .find((entry) => entry.name === context.cluster);
  if (!cluster?.server) throw new Error(`cluster "${context.cluster}" of context "${name}" has no server in ${where}`);
  const user = userIn(files, context.user);
  if (context.user && user === undefined) {
    throw new Error(`user "${context.user}" of context "${name}" is not in ${where}`);
  }
  return {
    cluster: { ...cluster, server: cluster.server },
    user: user ?? { folder: "." },
    namespace: context.namespace || undefined,
  };
}

/** The user as the files have it now, whichever context is current. */
export async function readUser(paths: readonly string[], name: string | undefined): Promise<Located<UserEntry>> {
  const user = userIn(await Promise.all(paths.map(readKubeconfig)), name);
  if (user === undefined) throw new Error(`user "${name}" is no longer in ${paths.join(", ")}`);
  return user;
}

function userIn(files: readonly Kubeconfig[], name: string | undefined): Selection["user"] | undefined {
  return files
    .flatMap(({ users = [], folder }) => users.map((entry) => ({ ...entry.user, name: entry.name, folder })))
    .find((entry) => entry.name === name);
}

export async function contextNames(paths: readonly string[]): Promise<string[]> {
  const files = await Promise.all(paths.map(readKubeconfig));
  return [...new Set(files.flatMap(({ contexts = [] }) => contexts.map(({ name }) => name)))];
}

async function readKubeconfig(path: string): Promise<Kubeconfig> {
  const written = await readLimitedText(createReadStream(path), "it").catch((cause: unknown) => {
    throw new Error(`cannot read kubeconfig ${path}: ${messageOf(cause)}`, { cause });
  });
  let documents: Json[];
  try {
    documents = readConfigDocuments(written, { duplicateKeys: "lastWins" });
  } catch (cause) {
    if (!(cause instanceof YamlError)) throw cause;
    throw new Error(`kubeconfig ${path}, ${cause.message}`, { cause });
  }
  if (documents.length > 1)
    throw new Error(`kubeconfig ${path} holds several documents; give each a file, and list those in KUBECONFIG`);
  const content = withoutNulls(documents[0] ?? {});
  const parsed = z.safeParse(fileSchema, content);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    const expected = issue?.code === "invalid_type" ? `; expected ${issue.expected}` : "";
    throw new Error(`kubeconfig ${path}: ${issue?.path.join(".") || "the document"} is not valid${expected}`);
  }
  // Two configs pasted together often share a name, and a context could then lead to the other one's cluster.
  for (const list of ["clusters", "users", "contexts"] as const) {
    const repeated = parsed.data[list]?.map(({ name }) => name).find((name, at, all) => all.indexOf(name) < at);
    if (repeated !== undefined) throw new Error(`kubeconfig ${path} has two ${list} named "${repeated}"; rename one`);
  }
  return { ...parsed.data, folder: dirname(resolve(path)) };
}
