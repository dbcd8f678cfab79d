/** Keeps the members of each group, and rebuilds a group once in a batch that touches it. */
import type { Json, JsonObject } from "../../../../../formats/json.ts";
import { valueKey } from "../../expressions/values/compare.ts";
import type { EvalContext } from "../../expressions/values/context.ts";
import type { Origin } from "../state/origin.ts";
import { RowErrors } from "../state/row-errors.ts";
import { shorten } from "../state/row-ids.ts";
import type { Change, NodeContext, NodeOperator } from "../state/table.ts";

export interface Contribution {
  readonly key: Json;
  readonly value: Json;
  /** The memory of the key and the value, except what they share with the row. */
  readonly bytes: number;
}

export interface Member extends Contribution {
  readonly id: string;
  readonly row: JsonObject;
}

export interface Grouping {
  /** Gives `undefined` for a row that is in no group. */
  contribution(row: JsonObject, context: EvalContext): Contribution | undefined;
  /** Gets at least one member, in no particular order. */
  build(members: Iterable<Member>, context: EvalContext): JsonObject;
}

interface Membership extends Member {
  readonly origin: Origin;
  readonly group: Group;
}

class Group {
  readonly id: string;
  readonly members = new Map<string, Membership>();
  /** Names the origin of a group that has just lost its last member. */
  lastLeft: Origin = [];

  constructor(id: string) {
    this.id = id;
  }

  *origins(): Iterable<Origin> {
    if (this.members.size === 0) yield this.lastLeft;
    for (const { origin } of this.members.values()) yield origin;
  }
}

const bytesPerMember = 200;
const bytesPerGroup = 800;
const bytesPerListed = 16;

export function groupOperator({ meter, table, location }: NodeContext, grouping: Grouping): NodeOperator {
  const byKey = new Map<string, Group>();
  const memberships = new Map<string, Membership>();
  const [rowErrors, groupErrors] = [new RowErrors(meter, location), new RowErrors(meter, location)];
  const bytesOf = (member: Contribution | undefined): number => (member ? bytesPerMember + member.bytes : 0);

  const groupOf = (key: Json): Group => {
    const id = shorten(valueKey(key, meter.context, location));
    const group = byKey.get(id) ?? new Group(id);
    byKey.set(id, group);
    return group;
  };

  const move = ({ id, value: row, origin }: Change, touched: Set<Group>): void => {
    const next = row && grouping.contribution(row, meter.startEvaluation());
    const group = next && groupOf(next.key);
    const before = memberships.get(id);
    meter.account(0, bytesOf(next) - bytesOf(before), location);
    if (before !== undefined && before.group !== group) {
      before.group.members.delete(id);
      before.group.lastLeft = before.origin;
      touched.add(before.group);
    }
    if (row === undefined || next === undefined || group === undefined) {
      memberships.delete(id);
      return;
    }
    const member = { id, row, origin, group, key: next.key, value: next.value, bytes: next.bytes };
    memberships.set(id, member);
    group.members.set(id, member);
    touched.add(group);
  };

  const rebuild = (group: Group): void => {
    const { id, members } = group;
    if (members.size === 0) {
      byKey.delete(id);
      table.delete(id);
      return;
    }
    group.lastLeft = [];
    const row = grouping.build(members.values(), meter.startEvaluation());
    table.set(id, row, group, bytesPerGroup + bytesPerListed * members.size);
  };

  return function* ([changes = []]) {
    const touched = new Set<Group>();
    for (const change of changes) {
      try {
        move(change, touched);
        rowErrors.clear(change.id);
      } catch (error) {
        rowErrors.record(change.id, change.origin, error);
      }
      if (meter.shouldPause()) yield;
    }
    for (const group of touched) {
      try {
        rebuild(group);
        groupErrors.clear(group.id);
      } catch (error) {
        groupErrors.record(group.id, group, error);
      }
      if (meter.shouldPause()) yield;
    }
  };
}
