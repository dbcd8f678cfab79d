import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { JsonObject } from "../../../src/formats/json.ts";
import { serveViews, type ViewServerOptions } from "../../../src/modules/pipelines/views/server/serve.ts";
import { type View, type ViewEntry, Views, viewGroup } from "../../../src/modules/pipelines/views/store.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import type { KeyPair } from "../../../src/runtime/certificates/rotation.ts";
import { createLog } from "../../../src/runtime/log.ts";
import { attempt, type Result, type RunOptions } from "../../../tools/common/shell.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";
import { admin, adminToken, type Scenario, scratchFolder, writeKubeconfig } from "../cluster/cluster.ts";

export const group = viewGroup("shop");
export const notes = `/apis/${group}/v1alpha1/namespaces/a/note`;

const validity = { nowMs: Date.now(), lifetimeMs: 86_400_000 };
const authority = await issueAuthority("views", validity);
export const ca = authority.cert;
export const rootToken = await adminToken();

export function certificateFor(host: string): Promise<KeyPair> {
  return issueLeaf(authority, { hosts: [host] }, validity);
}

/** With a cache of its own: kubectl remembers discovery by port, and ports are used again. */
export async function kubectlWith(
  kubeconfig: string,
  args: readonly string[],
  options: RunOptions = {},
): Promise<Result> {
  const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${kubeconfig}.cache`];
  return attempt(await program(packages.kubectl), [...flags, ...args], options);
}

export interface Call {
  readonly token?: string;
  readonly method?: string;
  readonly headers?: Record<string, string>;
  readonly body?: string;
}

export interface ViewServer {
  readonly views: Views;
  /** The kind `Note` of the Operator `shop`. */
  readonly view: View;
  readonly url: URL;
  readonly caFile: string;
  readonly kubeconfig: string;
  readonly log: string[];
  /** Into namespace `a`, unless `metadata` says otherwise. */
  put(name: string, metadata?: JsonObject, rest?: JsonObject): ViewEntry;
  open(path: string, call?: Call): Promise<IncomingMessage>;
  call(path: string, call?: Call): Promise<{ code: number | undefined; body: string }>;
  kubectl(args: string, options?: RunOptions): Promise<Result>;
  close(): Promise<void>;
}

export async function newViewServer(scenario: Scenario, options: Partial<ViewServerOptions> = {}): Promise<ViewServer> {
  const views = new Views();
  const view = views.declare(group, "Note");
  const pair = await certificateFor("127.0.0.1");
  const log: string[] = [];
  const { port, close } = await serveViews({
    address: { host: "127.0.0.1", port: 0 },
    views,
    client: admin,
    log: createLog("debug", { write: (line) => log.push(line) }),
    keyPair: () => pair,
    ...options,
  });
  scenario.onTestFinished(close);
  const url = new URL(`https://127.0.0.1:${port}`);
  const caFile = join(await scratchFolder(scenario), "ca.crt");
  await writeFile(caFile, ca);
  const kubeconfig = await writeKubeconfig(scenario, { server: url, ca }, { token: rootToken });
  const open: ViewServer["open"] = async (path, { token = rootToken, method, headers, body } = {}) => {
    const all = { ...(token && { authorization: `Bearer ${token}` }), ...headers };
    const [response] = await once(request(url, { path, method, ca, agent: false, headers: all }).end(body), "response");
    return response;
  };
  return {
    ...{ views, view, url, caFile, kubeconfig, log, open, close },
    put: (name, metadata, rest) => view.put({ metadata: { namespace: "a", name, ...metadata }, ...rest }, "pipeline"),
    call: async (path, call) => {
      const response = await open(path, call);
      return { code: response.statusCode, body: await text(response) };
    },
    kubectl: (args, runOptions) => kubectlWith(kubeconfig, args.split(" "), runOptions),
  };
}
