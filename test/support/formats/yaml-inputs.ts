/** Model-written generators of YAML text, valid or nearly so, and of values to write. */

import fc from "fast-check";
import { literal } from "./library-inputs.ts";
import { filled, oneOf, runOf } from "./text-generators.ts";

type Texts = fc.Arbitrary<string>;

const numberLike = runOf(oneOf("0 0 1 7 9 12 _ . - + e E x o b X O B f :"), 5);
const scalar = fc.oneof(
  numberLike,
  oneOf("y N yes On off true FALSE tRue ~ null Null 2024-01-02 2024-02-30 2024-1-2T3:4:5Z 1:30 = 1e400 0b-1 -0.0"),
  oneOf("9223372036854775807 -9223372036854775808 18446744073709551615 18446744073709551616", "2024-01-02 03:04:05"),
  oneOf("a word é 😀 a:b a#b -a ?a :a http://x/y?z", "two words"),
);
const lineBreak = oneOf("\n", "\n ", "\n  ", "\n    ", "\n\n      ", " \n     ", "\r\n   ", "\n   \t");
const inQuotes = (pieces: Texts): Texts => runOf(fc.oneof(pieces, oneOf("a b #", " ", "\t", ": "), lineBreak), 4);
const inline = fc.oneof(
  { weight: 5, arbitrary: scalar },
  filled`"${inQuotes(oneOf(String.raw`\n \t \" \\ \x41 \u00e9 \U0001F600 \_ \0 '`, "\\\n  ", "\\ ", "\u2028"))}"`,
  filled`'${inQuotes(oneOf("'' \\ \""))}'`,
  filled`${scalar}${lineBreak}${scalar}`,
  filled`${oneOf("&p &q !!str !!int !!float !!bool !!null !own !")} ${scalar}`,
  oneOf("*p *q *p *q", "!!binary w6k="),
);
// No two of these become one JSON key, as Go would then keep either at random.
const key = oneOf("a b c a b c 1 0x10 1.5 1e7 on __proto__ 'q' \"d\" << *p", "k k", "&q e", "!!str f");
const gap = fc.oneof({ weight: 5, arbitrary: fc.constant(" ") }, oneOf("\t", " # note\n"), lineBreak);

function flow(depth: number): Texts {
  if (depth === 0) return inline;
  const inner = flow(depth - 1);
  const pair = filled`${key}:${gap}${inner}`;
  return fc.oneof(
    inline,
    filled`[${runOf(filled`${gap}${fc.oneof(inner, inner, pair)}`, 3, ",")}${oneOf(",", "", "", " ")}]`,
    filled`{${runOf(filled`${gap}${fc.oneof(pair, pair, pair, key, filled`? ${pair}`)}`, 3, ",")}}`,
  );
}

function block(depth: number, margin: string): Texts {
  const line = filled`\n${oneOf("", ...Array<string>(5).fill(`${margin}  `))}${oneOf("text #x -", "", " more", "\ttab", "end ")}`;
  const leaf = fc.oneof(
    { weight: 4, arbitrary: filled` ${flow(2)}${oneOf("", "", "", " # note", "\n")}` },
    filled` ${oneOf("| > |- >- |+ >+ |2 >1-", "| # note")}${runOf(line, 4)}`,
  );
  if (depth === 0) return leaf;
  const start = fc.constant(`\n${margin}`);
  const inner = block(depth - 1, `${margin}  `);
  const entries = (entry: Texts): Texts => filled`${oneOf("", "", "", " &p", " !!map")}${runOf(entry, 3)}`;
  return fc.oneof(
    leaf,
    entries(filled`${start} ${key}:${inner}`),
    entries(filled`${start}-${inner}`),
    entries(filled`${start} -${inner.map((text) => text.replace(/^\n +/, " "))}`),
    entries(filled`${start} ? ${key}${start} :${inner}`),
  );
}

const body = filled`p: &p {a: 1, z: 2}\nq: &q text\nk:${block(3, "")}`;
const damage = oneOf("- : ? , [ ] { } # & * ! | > ' \" @", "", " ", "\n", "\t", ": ", "- ");

/** Half of the texts get one typo, somewhere after their key `k`. */
function sometimesDamaged(texts: Texts): Texts {
  const damaged = fc.tuple(texts, fc.nat(), damage, fc.nat(2)).map(([text, place, inserted, removed]) => {
    const start = text.indexOf("\nk:") + 3;
    const characters = [...text.slice(start)];
    characters.splice(place % (characters.length + 1), removed, inserted);
    return text.slice(0, start) + characters.join("");
  });
  return fc.oneof(texts, damaged);
}

/** The root is a map in the first column, so no text can follow it unread. */
export const yamlTexts: Texts = sometimesDamaged(
  filled`${oneOf("", "", "---\n", "# top\n", "%YAML 1.1\n---\n")}${body}${oneOf("", "\n", "\nlast: 1\n", "\n---\nb: 2", "\n...\n")}`,
);

const numberForm = fc.oneof(
  numberLike,
  filled`${oneOf("- +", "", "")}${oneOf("0 0o 0O 0x 0X 0b 0B . 0. 1e 1E- 1.e+", "")}${runOf(oneOf("0 1 1 7 8 _ F"), 4)}`,
);
const tag = oneOf("!!int !!float !!str !!bool !!null !!timestamp !!binary ! !own !!%69nt !<tag:yaml.org,2002:float>");
const mergeEntry = oneOf("", "a: 3", "b: 4", "z: 5", "<<: *p", "<<: *r", "<<: [*p, *r]", "<<: [*r, {a: 6}]", "'<<': 7");
const comment = oneOf("", "", "#c", " # c", "\t# c", "\n# c", "\n      # c");
const continuation = oneOf("\n", "\n ", "\n  ", "\n    ", "\n\n", " ");

/** Each kind of text on which YAML readers differ, as the fields of one object. */
export const manifestFields: Readonly<Record<string, Texts>> = {
  numbers: filled`k: ${numberForm}\nl:\n  ? ${numberForm}\n  : 1`,
  tags: filled`k: ${tag} ${fc.oneof(numberForm, scalar, filled`"${scalar}"`, oneOf("4oI= 8J+Y w6k= [1] {a}"))}`,
  merges: filled`p: &p {a: 1, z: 1}\nr: &r {a: 2, b: 2, <<: {z: 2}}\nk:\n  ${runOf(mergeEntry, 4, "\n  ")}`,
  "continuation lines": filled`k:\n  l: ${fc.oneof(
    filled`[${continuation}a,${comment}${continuation}"b"${comment}${continuation}]`,
    filled`{a:${continuation}1,${continuation}b: c${continuation}d}`,
    filled`"a${continuation}b\\${continuation}c"`,
    filled`'a${continuation}# b'`,
  )}${comment}`,
  "block scalars": filled`k:${block(0, "")}`.map((text) => text.replaceAll("*", "")),
  "nested values": body,
  typos: sometimesDamaged(body),
};

const separator = fc.oneof(
  { weight: 3, arbitrary: oneOf("---", "--- ", "--- # c", "---#c", "---\n---", "...\n---", "---\n# c\n---") },
  oneOf("... ---- ---a", "", "--- a", " ---", "--- |", "... # c\n---", "%YAML 1.1\n---", "%TAG ! !a\n---", "---\n..."),
);

/** Files of up to three objects, each of which is `object` with one more field. */
export function manifestFiles(object: Readonly<Record<string, string>>): Texts {
  const fields = Object.entries(object).map(([key, value]) => `${key}: ${value}\n`);
  const document = fc.oneof(
    {
      weight: 4,
      arbitrary: filled`${fc.constant(fields.join(""))}k: ${oneOf("1", "|\n  a", "|+\n  a\n", ">\n  a\n  ", "a # c", '"a\n---\nb"')}`,
    },
    oneOf("1.0 -0 1e21 18446744073709551615 9007199254740993", '"a\x85 \u2028 b"').map(
      (value) => `${JSON.stringify(object).slice(0, -1)},\n"k": ${value}}`,
    ),
  );
  const withBom = filled`${oneOf("\ufeff", ...Array<string>(9).fill(""))}${document}`;
  const first = filled`${fc.oneof(fc.constant(""), filled`${separator}\n`)}${withBom}`;
  const last = oneOf("", "", "\n", "\n---", "\n...\n", "\n# c");
  return fc
    .tuple(
      first,
      fc.array(filled`\n${separator}\n${withBom}`, { maxLength: 2 }),
      last,
      oneOf("\n \n \n \r\n \r\n \r \r\r\n"),
    )
    .map(([head, rest, tail, lineEnd]) => (head + rest.join("") + tail).replaceAll("\n", lineEnd));
}

// Helm cannot write U+007F to U+009F: it fails on them while it converts JSON to YAML.
const specialCharacter = oneOf(
  "a word - ? : # ' \" \\ , [ { & * ! | > % @ ` < --- ... é 中 😀",
  " ",
  " ",
  "  ",
  "\n",
  "\n",
  "\t",
  "\r",
  "\0",
  "\x1b",
  "\u00a0",
  "\u2028",
  "\ufeff",
);
const sentence = (extra: Texts): Texts =>
  runOf(fc.oneof({ weight: 30, arbitrary: fc.constantFrom("a ", "some ", "lengthy-word ", "é ", "x") }, extra), 45);
const text = fc
  .oneof(scalar, runOf(specialCharacter, 5), sentence(specialCharacter), filled`${sentence(oneOf("' :", "  "))}.`)
  .map(literal);
const number = fc.oneof(
  oneOf("0 -1 1000000 9007199254740993 1.0 -0.0 0.1 1e6 1234567.5 1e-4 1e-5 1e-7 1e18 1e19 1e20 1e21 -1e19"),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value.toExponential()),
);
// Go's order is not transitive where digits meet letters, and its result then varies; these stay clear of that.
const sortedKey = filled`${oneOf("a B é _ a-", "")}${oneOf("0 1 01 9 10 010 100 101 19", "")}`.map(literal);

function value(depth: number): Texts {
  const leaf = fc.oneof({ weight: 4, arbitrary: text }, number, oneOf("true nil (list) (dict)"));
  if (depth === 0) return leaf;
  const inner = value(depth - 1);
  return fc.oneof(
    leaf,
    filled`(list ${runOf(inner, 3, " ")})`,
    filled`(dict ${runOf(filled`${text} ${inner}`, 2, " ")})`,
    filled`(dict ${runOf(filled`${sortedKey} ${inner}`, 4, " ")})`,
  );
}

/** Template expressions for nested values. */
export const valueExpressions: Texts = value(3);
