/** Summarises the actions of a preview as the lines that `keelson redkey plan` prints. */
import type { Action } from "../decide/common/decision.ts";
import type { Observed } from "../observe/observed.ts";
import { countSlots } from "../topology/model/slots.ts";

/** Actions of one kind are counted in one line, placed where the first of them occurred. */
export class StepSummary {
  readonly #counts = new Map<string, number>();

  get lines(): string[] {
    const counted = (count: number) => (_: string, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;
    return [...this.#counts].map(([text, count]) => text.replace(/\{(\w+)\}/, counted(count)));
  }

  get slotsToMove(): number {
    return this.#counts.get(moving) ?? 0;
  }

  get restarts(): number {
    return (this.#counts.get(replacing) ?? 0) + (this.#counts.get(replacingAll) ?? 0);
  }

  add(action: Action, observed: Observed): void {
    const [text, count = 1] = describe(action, observed);
    if (text !== undefined) this.#counts.set(text, (this.#counts.get(text) ?? 0) + count);
  }
}

const moving = "move {slot}, with their keys";
const replacing = "replace {pod}, each once its keys are in another";
const replacingAll = "replace {pod} at once";

function describe(action: Action, observed: Observed): [text?: string, count?: number] {
  const { objects, spec, active } = observed;
  switch (action.do) {
    case "apply":
      return action.key === "statefulSet" && observed.previousSpec === undefined && !action.live
        ? ["create {pod}", Number((action.manifest.spec as { replicas: number }).replicas)]
        : [];
    case "patch": {
      if (action.object.kind === "Pod")
        return ["labels", "annotations"].every((key) => key in Object(action.patch.metadata))
          ? ["relabel {pod} in place"]
          : [];
      const { replicas } = (action.patch.spec ?? {}) as { replicas?: number };
      const growth = replicas === undefined ? 0 : replicas - (objects.statefulSet?.spec.replicas ?? 0);
      return growth > 0
        ? ["add {pod}", growth]
        : growth < 0
          ? ["remove {pod}, left with no key of its own", -growth]
          : [];
    }
    case "delete":
      if (action.object.kind === "Pod") return [active.status?.wipes ? replacingAll : replacing];
      if (action.object.kind === "PersistentVolumeClaim") return ["delete {claim}"];
      return action.propagation === "Foreground" ? ["delete {pod}", observed.pods.length] : [];
    case "expand":
      return [`grow {claim} to ${action.storage}`];
    case "clusterStep": {
      const { step } = action;
      if (step.do === "move") return [moving, step.moves.reduce((sum, { slots }) => sum + countSlots(slots), 0)];
      return step.do === "failover"
        ? ["make {failover}"]
        : step.do === "replicate"
          ? ["attach {replica}", step.pairs.length]
          : [];
    }
    case "serverStep": {
      const { step } = action;
      if (step.do === "switchOver") return ["make {handover} by replication"];
      if (step.do === "setRequirepass")
        return [
          spec.auth?.secret ? `take the password from Secret ${spec.auth.secret}, live` : "turn the password off, live",
        ];
      const appendOnly = step.do === "configure" ? Object.fromEntries(step.pairs).appendonly : undefined;
      return appendOnly === "yes" ? ["set appendonly yes live, and wait for the new file"] : [];
    }
    case "snapshot":
      return ["save {snapshot}, and wait for that"];
    case "reload":
      return [`set ${action.pairs.map(([name]) => name).join(", ")} live, on one server first`];
    case "tryStatefulSet":
    case "trySuccessor":
    case "setCondition":
    case "recordEvent":
      return [];
  }
}
