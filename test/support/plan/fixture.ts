/** Plans changes to one namespace of a control plane that other tests use too. */
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { manifestsIn } from "../../../src/cli/input/files.ts";
import { parseSource } from "../../../src/cli/input/source.ts";
import { planOf } from "../../../src/cli/plan/plan.ts";
import { Client } from "../../../src/kube/client/client.ts";
import type { ClusterAccess } from "../../../src/kube/config/access.ts";
import { locateCluster } from "../../../src/kube/config/locate.ts";
import type { RbacRule } from "../../../src/kube/rbac/access-review.ts";
import { Api, type ApiRequest } from "../../../src/kube/transport/api.ts";
import { patches } from "../../../src/modules/patches/module.ts";
import { pipelines } from "../../../src/modules/pipelines/module.ts";
import { parseManifest } from "../../../src/runtime/plan/manifests/manifest.ts";
import type { Plan, PlanStep } from "../../../src/runtime/plan/plan.ts";
import { withConsequences } from "../../../src/runtime/plan/report/report.ts";
import { until } from "../../../tools/common/wait.ts";
import {
  access,
  grant,
  kubectl,
  newAccount,
  newNamespace,
  type Scenario,
  writeKubeconfig,
} from "../cluster/cluster.ts";
import { runModule } from "../runtime/runtime.ts";
import { asYaml } from "./manifests.ts";

export interface PlanOptions {
  readonly base?: readonly object[];
  readonly release?: string;
  readonly as?: ClusterAccess;
  readonly namespace?: string;
}

export class PlanFixture {
  readonly namespace: string;
  readonly #scenario: Scenario;

  constructor(scenario: Scenario, namespace: string) {
    this.#scenario = scenario;
    this.namespace = namespace;
  }

  static async create(scenario: Scenario): Promise<PlanFixture> {
    return new PlanFixture(scenario, await newNamespace(scenario));
  }

  /** Every plan also checks that nothing but reads, dry runs and reviews reached the server. */
  async plan(input: readonly object[] | string, options: PlanOptions = {}): Promise<Plan> {
    const { base, release, as = access, namespace = this.namespace } = options;
    const read = (text: string, name: string) => [parseSource(name, "pipe", text)];
    const sources = read(typeof input === "string" ? input : asYaml(input), "new");
    const manifests = manifestsIn(sources).map(parseManifest);
    const old = base && manifestsIn(read(asYaml(base), "old")).map(parseManifest);
    const api = new ScenarioApi(as, this.namespace);
    try {
      return await planOf(Client.of(api), namespace, { sources, manifests, base: old, release });
    } finally {
      api.close();
      assert.deepEqual(api.writes, []);
    }
  }

  async apply(objects: readonly object[], ...flags: string[]): Promise<void> {
    const input = asYaml(objects);
    // A custom object can be applied only once its CRD is served.
    await until("kubectl apply", () => kubectl(["apply", "-n", this.namespace, "-f", "-", ...flags], { input }));
  }

  /** Runs the patches and pipelines modules for this namespace, and resolves once its objects of theirs are Ready. */
  async runKeelson(): Promise<void> {
    const modules = [patches({}), pipelines({ selector: { matchLabels: { scenario: this.namespace } } })];
    await runModule(this.#scenario, this.namespace, () => ({}), { modules });
    await until("the Patches and Operators to be Ready", async () => {
      const get = async (...args: string[]) => JSON.parse(await kubectl(["get", ...args, "-o=json"])).items;
      const all = [
        ...(await get("patches", "-n", this.namespace)),
        ...(await get("operators.dcontroller.io", "-l", `scenario=${this.namespace}`)),
      ];
      for (const { status } of all)
        assert.equal(
          status?.conditions?.find(({ type }: { type: string }) => type === "Ready")?.status,
          "True",
          JSON.stringify(status),
        );
      return true;
    });
  }

  /** A caller with exactly these rules in the namespace, and these across the cluster. */
  async caller(rules: readonly RbacRule[], clusterRules: readonly RbacRule[] = []): Promise<ClusterAccess> {
    const token = await newAccount(this.namespace, "caller", rules);
    if (clusterRules.length > 0) await grant(undefined, "caller", clusterRules, this.namespace);
    return locateCluster({ kubeconfig: await writeKubeconfig(this.#scenario, access, { token }) });
  }
}

/** Hides the Patches, Operators, installs and API groups of other tests, and notes each request that would store something. */
class ScenarioApi extends Api {
  readonly writes: string[] = [];
  readonly #namespace: string;

  constructor(through: ClusterAccess, namespace: string) {
    super(through);
    this.#namespace = namespace;
  }

  override read<T>(request: ApiRequest, read: (body: AsyncIterable<Buffer>) => Promise<T>): Promise<T> {
    const { method, path, query, body, action } = request;
    const isDryRun = query?.dryRun === "All" || (body as { dryRun?: unknown } | undefined)?.dryRun !== undefined;
    if (method !== "GET" && !isDryRun && !path.endsWith("accessreviews")) this.writes.push(action);
    if (path === "/apis") return super.read(request, (body) => read(this.#withoutOthersGroups(body)));
    const [, plural] = /^\/apis\/[^/]+\/[^/]+\/(patches|operators|deployments)$/.exec(path) ?? [];
    const own =
      plural === "operators"
        ? { labelSelector: `scenario=${this.#namespace}` }
        : { fieldSelector: `metadata.namespace=${this.#namespace}` };
    return super.read(plural && method === "GET" ? { ...request, query: { ...query, ...own } } : request, read);
  }

  /** Other tests have CRDs whose objects cannot be listed, which a plan would rightly report. */
  async *#withoutOthersGroups(body: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    const { groups } = (await json(body)) as { groups: { name: string }[] };
    const isShown = (name: string): boolean => /^\w+$|\.k8s\.io$/.test(name) || name.startsWith(this.#namespace);
    yield Buffer.from(JSON.stringify({ groups: groups.filter(({ name }) => isShown(name)) }));
  }
}

/** Each step as `Reason Kind name`, indented by its depth. The note that no Keelson runs is left out. */
export function outline(plan: Plan): string[] {
  const lines = (step: PlanStep, indent: string): string[] => {
    const { kind, name } = step.object ?? step.by ?? {};
    const short = name?.replace(/keelson-test-\w+[-.]?/, "");
    return [
      [indent + step.reason, kind, short].filter(Boolean).join(" "),
      ...step.consequences.flatMap((one) => lines(one, `${indent}  `)),
    ];
  };
  return plan.changes.filter(({ reason }) => reason !== "NotRunning").flatMap((step) => lines(step, ""));
}

export function stepsOf(plan: Plan, reason?: string): PlanStep[] {
  return plan.changes.flatMap(withConsequences).filter((step) => step.reason === (reason ?? step.reason));
}

export function detailsOf(plan: Plan, reason: string): string[] {
  return stepsOf(plan, reason).flatMap(({ details }) => details);
}
