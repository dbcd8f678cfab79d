/** What the page of one Operator shows in `keelson ui`. It gives names and counts, and no expression or row. */
import type { Query } from "../../../kube/client/paths.ts";
import { type DetailContext, MissingError, type Readable, readable, valueOr } from "../../../runtime/status/detail.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { Operator } from "../api/kind.ts";
import { ownerKey } from "../api/ownership-annotation.ts";
import type { ControllerLifecycle } from "../controller/batch-host/controller-lifecycle.ts";
import { type Graph, graphOf } from "../preview/graph.ts";
import { type ControllerConfig, type KindRef, parseControllers } from "../spec/parse.ts";
import { operatorHealth } from "../status/health.ts";
import { whyUncounted, withRows } from "./count-rows.ts";

export interface StageDetail {
  readonly name: string;
  readonly location: string;
  /** The rows that leave it. */
  readonly rows: number | undefined;
  /** How many of the controller's errors name this stage. */
  readonly errors: number;
}

export interface ControllerDetail {
  /** Its node in the graph. */
  readonly id: string;
  readonly name: string;
  /** `Unreported` until the operator has reported on this spec. */
  readonly state: "Ready" | "Failing" | "NotReady" | "Unreported";
  readonly message: string;
  /** As the operator has reported them, so at most ten. */
  readonly errors: readonly string[];
  readonly stages: readonly StageDetail[];
  /** Why its stages have no counts. */
  readonly uncounted: string | undefined;
}

export type EdgeDetail = Graph["edges"][number] & {
  /** The objects that a native source selects, or that carry the controller's label in a native target. */
  readonly objects?: Readable<number>;
};

export interface OperatorDetail {
  readonly health: Health;
  readonly serviceAccount: string | undefined;
  readonly deletionPolicy: string;
  readonly orphaned: number;
  readonly nodes: Graph["nodes"];
  readonly edges: readonly EdgeDetail[];
  readonly controllers: readonly ControllerDetail[];
}

export async function readOperatorDetail(context: DetailContext, name: string): Promise<OperatorDetail> {
  context.watch({ ...Operator, name });
  const operator = await context.client.get(Operator, { name });
  if (operator === undefined) throw new MissingError(`There is no Operator ${name}.`);
  const { serviceAccountRef: account, deletionPolicy = "Orphan" } = operator.spec;
  // The graph has an edge for each source and then for each target, controller by controller.
  const configs = parseControllers(name, operator.spec.controllers);
  const counts = await Promise.all(configs.flatMap((config) => countObjects(context, name, config)));
  const objects = counts.reduce((sum, count) => sum + (count ? valueOr(count, 0) : 0), 0);
  return withRows(context.client, operator, objects, (controllers) => {
    const { nodes, edges } = graphOf(controllers);
    const ids = nodes.filter(({ shape }) => shape === "controller").map(({ id }) => id);
    const uncounted = whyUncounted(controllers);
    return {
      health: operatorHealth(operator),
      serviceAccount: account && `${account.namespace}/${account.name}`,
      deletionPolicy,
      orphaned: operator.status?.orphaned ?? 0,
      nodes,
      edges: edges.map((edge, index) => ({ ...edge, objects: counts[index] })),
      controllers: controllers.map((one, index) => describe(operator, one, ids[index] ?? "", uncounted.get(one))),
    };
  });
}

function countObjects(
  { client, watch }: DetailContext,
  operator: string,
  config: ControllerConfig,
): (Promise<Readable<number>> | undefined)[] {
  const count = async ({ group, version, kind }: KindRef, { namespace, labelSelector }: Query): Promise<number> => {
    const resource = await client.discovery.search(group, version, kind);
    const query = { namespace: resource.namespaced ? namespace : undefined, labelSelector, metadataOnly: true };
    watch({ ...resource, ...query });
    return (await client.list(resource, query)).length;
  };
  const written = { matchExpressions: [{ key: ownerKey(operator, config.name), operator: "Exists" }] };
  return [
    ...config.sources.map((one) => (one.owner || one.type !== "Watcher" ? undefined : readable(count(one, one)))),
    ...config.targets.map((one) => (one.owner ? undefined : readable(count(one, { labelSelector: written })))),
  ];
}

function describe(
  { metadata, status }: Operator,
  { config, instance }: ControllerLifecycle,
  id: string,
  uncounted: string | undefined,
): ControllerDetail {
  const isCurrent = status?.observedGeneration === metadata.generation;
  const reported = isCurrent ? status?.controllers?.find(({ name }) => name === config.name) : undefined;
  const ready = reported?.conditions?.[0];
  const errors = reported?.lastErrors ?? [];
  const stages = (instance?.compiled.program?.branches ?? []).flatMap((branch, branchIndex) =>
    branch.stages.map(({ name, location }, index) => ({
      name,
      location,
      rows: uncounted === undefined ? instance?.dataflow?.rowsAfter(branchIndex, index).length : undefined,
      errors: errors.filter((error) => error.includes(location)).length,
    })),
  );
  const states = { True: "Ready", Unknown: "Failing", False: "NotReady" } as const;
  return {
    ...{ id, errors, stages, uncounted },
    name: config.name,
    state: ready === undefined ? "Unreported" : states[ready.status],
    message: ready?.message ?? "",
  };
}
