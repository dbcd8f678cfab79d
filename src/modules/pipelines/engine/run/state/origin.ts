/** Where a row came from: a source object's name, the parts of a tuple, or the present members of a group. */
export type Origin = string | readonly Origin[] | { origins(): Iterable<Origin> };

const maxNames = 5;
const maxVisits = 1000;

export function describeOrigin(origin: Origin): string {
  const names = new Set<string>();
  let visits = 0;
  const visit = (part: Origin): boolean => {
    if (++visits > maxVisits) return false;
    if (typeof part === "string") return names.add(part).size <= maxNames;
    for (const inner of "origins" in part ? part.origins() : part) if (!visit(inner)) return false;
    return true;
  };
  const complete = visit(origin);
  return [...names].slice(0, maxNames).join(", ") + (complete ? "" : " and more");
}

export function* namesIn(origin: Origin): Iterable<string> {
  if (typeof origin === "string") yield origin;
  else for (const inner of "origins" in origin ? origin.origins() : origin) yield* namesIn(inner);
}
