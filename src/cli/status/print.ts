import type { ClusterChoice } from "../../kube/config/locate.ts";
import { type Colour, type Format, paint, printFields, printTable } from "../common/print.ts";
import { awaitedObject, kindAndName, type ManagedObject } from "./collect.ts";

export interface StatusFlags extends ClusterChoice {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly watch?: boolean;
  readonly output?: Format;
}

export type PrintedObject = Omit<ManagedObject, "state"> & { readonly state: ManagedObject["state"] | "Gone" };

const colours: Readonly<Record<string, Colour>> = { Ready: "green", Progressing: "yellow", Stuck: "red" };

export function printOverview(objects: readonly ManagedObject[], { allNamespaces }: StatusFlags): void {
  const label = (one: ManagedObject): string =>
    awaitedObject(one, objects) ? `  ${kindAndName(one)}` : kindAndName(one);
  const rows = objects.map((one) => [one.namespace ?? "-", one.module, label(one), one.state, one.reason]);
  printTable(
    [["NAMESPACE", "MODULE", "OBJECT", "STATE", "REASON"], ...rows].map((row) => row.slice(allNamespaces ? 0 : 1)),
    (cell, heading) => (heading === "STATE" ? colours[cell] : undefined),
  );
  for (const one of objects.filter(({ state }) => state !== "Ready")) {
    process.stdout.write("\n");
    printDetail(one, allNamespaces === true);
  }
}

export function printDetail(one: PrintedObject, withNamespace: boolean): void {
  const { namespace, state, reason, message, fix } = one;
  const where = withNamespace && namespace !== undefined ? ` in ${namespace}` : "";
  const stateText = `${paint(state, colours[state])}${reason && ` (${paint(reason)})`}`;
  process.stdout.write(`${paint(kindAndName(one) + where, "bold")}: ${stateText}\n`);
  if (state !== "Ready") printFields({ [state === "Stuck" ? "Why" : "Now"]: message, Do: fix });
}
