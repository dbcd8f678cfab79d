/** Finds a string that some RE2 patterns match and others do not, by running their automata side by side. */
import { compilePattern } from "../../schema/patterns.ts";

export interface Language {
  readonly matching: readonly string[];
  readonly avoiding: readonly string[];
  /** In code points. */
  readonly minLength: number;
  readonly maxLength: number;
}

/** `none`: there is no such string. `unknown`: the search was too large, or a pattern does not compile. */
export type Found = { readonly text: string } | "none" | "unknown";

/** One step of a compiled pattern, as in Go's regexp/syntax. */
interface Instruction {
  readonly op: number;
  readonly out: number;
  readonly arg: number;
  readonly runes: ArrayLike<number>;
  matchRune(rune: number): boolean;
}

interface Program {
  readonly inst: readonly Instruction[];
  readonly start: number;
  startCond(): number;
}

/** Where each pattern's search stands: at these instructions, or past a match. */
type Threads = readonly number[] | "matched";

interface State {
  readonly threads: readonly Threads[];
  readonly last: number;
  readonly isAccepting: boolean;
  successors?: readonly (readonly [rune: number, state: State])[];
}

interface Trail {
  readonly state: State;
  readonly rune: number;
  readonly from?: Trail;
}

const op = { alt: 1, altMatch: 2, capture: 3, emptyWidth: 4, match: 6, nop: 7, firstRune: 8 };
const width = { beginLine: 1, endLine: 2, beginText: 4, endText: 8, boundary: 16, noBoundary: 32 };
const [edge, newline, space, letter, lastRune] = [-1, 0x0a, 0x20, 0x61, 0x10ffff];
const readable = [
  ..."abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-._/:!#$%&()*+,;<=>?@[]^`{|}~'\"\\ ",
].map((character) => character.charCodeAt(0));
const maxWork = 2_000_000;

/** The shortest one of printable ASCII, if there is such a one, or else the shortest of all. */
export function stringIn(language: Language): Found {
  const all = [...language.matching, ...language.avoiding].map(programOf);
  if (!all.every((one) => one !== undefined)) return "unknown";
  const runes = alphabetOf(all);
  const found = shortest(language, all, runes);
  if (typeof found === "string" || /^[ -~]*$/.test(found.text)) return found;
  const plain = shortest(
    language,
    all,
    runes.filter((rune) => readable.includes(rune)),
  );
  return typeof plain === "string" ? found : plain;
}

function programOf(pattern: string): Program | undefined {
  const regex = compilePattern(pattern);
  return regex instanceof Error ? undefined : regex.re2().prog;
}

function isWord(rune: number): boolean {
  return rune >= 0 && rune < 128 && /\w/.test(String.fromCharCode(rune));
}

/** One rune for each class of runes that no pattern tells apart, the most readable first. */
function alphabetOf(all: readonly Program[]): number[] {
  const readers = all.flatMap(({ inst }) => inst.filter((one) => one.op >= op.firstRune));
  const distinct = [...new Map(readers.map((one) => [`${one.arg} ${Array.from(one.runes)}`, one])).values()];
  const cuts = distinct.flatMap(runesOf).flatMap((rune) => [rune, rune + 1]);
  const others = [...new Set([newline, 0, newline + 1, 0xe9, 0xe000, ...cuts])]
    .filter((rune) => rune <= lastRune && (rune < 0xd800 || rune > 0xdfff))
    .sort((a, b) => Number(a < 0xa1) - Number(b < 0xa1) || a - b);
  const classes = new Map<string, number>();
  for (const rune of [...readable, ...others]) {
    const signature = [isWord(rune), rune === newline, ...distinct.map((one) => one.matchRune(rune))]
      .map(Number)
      .join("");
    if (!classes.has(signature)) classes.set(signature, rune);
  }
  return [...classes.values()];
}

/** The ends of its ranges. A lone rune that ignores case is put in a class, where the compiler spells its cases out. */
function runesOf({ runes, arg }: Instruction): number[] {
  if (runes.length !== 1 || arg === 0) return Array.from(runes);
  const spelt = programOf(`(?i)[\\x00\\x{${runes[0]?.toString(16)}}]`)?.inst ?? [];
  return spelt.flatMap((one) => Array.from(one.runes));
}

function widthsBetween(last: number, next: number): number {
  return (
    (last === edge ? width.beginText | width.beginLine : last === newline ? width.beginLine : 0) |
    (next === edge ? width.endText | width.endLine : next === newline ? width.endLine : 0) |
    (isWord(last) === isWord(next) ? width.noBoundary : width.boundary)
  );
}

/** The instructions that read the next rune. A match may also begin here, since a search is not anchored. */
function closure({ inst, start }: Program, threads: Threads, widths: number): Threads {
  if (threads === "matched") return threads;
  const [reached, readers] = [new Set([start, ...threads]), [] as number[]];
  for (const index of reached) {
    const { op: code, out, arg } = inst[index] as Instruction;
    if (code === op.match) return "matched";
    if (code >= op.firstRune) readers.push(index);
    else if (code === op.alt || code === op.altMatch) reached.add(out).add(arg);
    else if (code === op.capture || code === op.nop || (code === op.emptyWidth && (arg & ~widths) === 0))
      reached.add(out);
  }
  return readers;
}

function advanced({ inst }: Program, readers: Threads, rune: number): Threads {
  if (readers === "matched") return readers;
  const outs = new Set<number>();
  for (const index of readers) {
    const one = inst[index] as Instruction;
    if (one.matchRune(rune)) outs.add(one.out);
  }
  return [...outs].sort((a, b) => a - b);
}

function shortest(language: Language, all: readonly Program[], runes: readonly number[]): Found {
  const { matching, minLength, maxLength } = language;
  const states = new Map<string, State>();
  const isAnchored = all.map((program) => (program.startCond() & width.beginText) !== 0);
  let work = 0;
  const closures = (threads: readonly Threads[], widths: number): Threads[] =>
    all.map((program, index) => closure(program, threads[index] ?? [], widths));
  const stateOf = (threads: readonly Threads[], last: number): State => {
    const key = `${last} ${threads.join(";")}`;
    work += 10 + key.length;
    const state = states.get(key) ?? {
      threads,
      last,
      isAccepting: closures(threads, widthsBetween(last, edge)).every(
        (one, index) => (one === "matched") === index < matching.length,
      ),
    };
    states.set(key, state);
    return state;
  };
  const successorsOf = ({ threads, last }: State): State["successors"] & {} => {
    const byWidths = new Map<number, Threads[]>();
    return runes.flatMap((rune) => {
      const widths = widthsBetween(last, rune);
      const readers = byWidths.get(widths) ?? closures(threads, widths);
      byWidths.set(widths, readers);
      const next = all.map((program, index) => advanced(program, readers[index] ?? [], rune));
      const isDead = next.some((one, index) =>
        index < matching.length ? one.length === 0 && isAnchored[index] : one === "matched",
      );
      // All that a later step asks of a rune is whether it ends a line, or is part of a word.
      return isDead ? [] : [[rune, stateOf(next, isWord(rune) ? letter : rune === newline ? newline : space)] as const];
    });
  };

  let trails: Trail[] = [{ state: stateOf([], edge), rune: edge }];
  let seen = new Set<State>();
  for (let length = 0; length <= maxLength && trails.length > 0; length++) {
    const end = length >= minLength ? trails.find(({ state }) => state.isAccepting) : undefined;
    if (end) return { text: textOf(end) };
    // Below the least length, to come to a state again is progress.
    if (length < minLength) seen = new Set();
    const longer: Trail[] = [];
    for (const from of trails) {
      from.state.successors ??= successorsOf(from.state);
      work += 1 + from.state.successors.length / 4;
      if (work > maxWork) return "unknown";
      for (const [rune, state] of from.state.successors) {
        if (!seen.has(state)) longer.push({ state, rune, from });
        seen.add(state);
      }
    }
    trails = longer;
  }
  return "none";
}

function textOf(end: Trail): string {
  const characters: string[] = [];
  for (let trail = end; trail.from; trail = trail.from) characters.push(String.fromCodePoint(trail.rune));
  return characters.reverse().join("");
}
