/** Model-written generators of whole templates that use only what Go itself has. */

import fc, { type Arbitrary } from "fast-check";
import { format, mostly, plainValue } from "./template-inputs.ts";
import { filled, oneOf, runOf } from "./text-generators.ts";

const variable = oneOf("$a $b");
const reference = oneOf(". . $ $a $b $.l $.m $.mix $.el $.i $.n $.nope $.nope.x $.m.in.x $.m.n $.m.in $.s $.z $.t");
const risky = oneOf(".k .x .nope $a.a $b.x.y $.n.x ($.n).x nil");
// The sample dot's fields are read from $, because the dot changes inside range and with.
const literal = plainValue.map((text) => text.replace(/^\.|(?<=^\(index )\./, "$$."));
const comparison = oneOf("eq ne lt le gt ge");
const integer = oneOf("0 1 2 -1 $.i $.z $.big 'a'");

const { pipeline, body } = fc.letrec<Record<"operand" | "pipeline" | "statement" | "body", string>>((tie) => {
  const operand = tie("operand");
  const otherwise = fc.oneof(fc.constant(""), filled`{{ else }}${tie("body")}`);
  const loopBody = filled`${tie("body")}${mostly(fc.constant(""), filled`{{ if ${operand} }}{{ ${oneOf("break continue")} }}{{ end }}`, 2)}.`;
  const declaration = fc.constantFrom("", "", "$a := ", "$b = ");
  const open = fc.constantFrom("{{", "{{ ", "{{- ");
  const close = fc.constantFrom("}}", " }}", " -}}", "\n-}}");
  return {
    operand: fc.oneof({ maxDepth: 2 }, mostly(reference, risky, 15), literal, filled`(${tie("pipeline")})`),
    pipeline: fc.oneof(
      reference,
      operand,
      filled`${oneOf("and or print println html js urlquery")} ${operand} ${runOf(operand, 2, " ")}`,
      filled`${operand} | ${fc.constantFrom("not", "print", "or 0", "and 1", "eq nil", "len", 'printf "%v"')}`,
      filled`${comparison} ${mostly(integer, operand, 3)} ${mostly(integer, operand, 3)}`,
      filled`index ${oneOf("$.m $.mix $ $a")} ${runOf(oneOf('0 4 "in" "x" "n" "q"'), 2, " ")}`,
    ),
    statement: fc.oneof(
      { maxDepth: 2, depthIdentifier: "statement" },
      fc.constantFrom("x", " ", " y\n", "\t", "{{/* note */}}", "{{- /* }} */ -}}"),
      filled`${open}${tie("pipeline")}${close}`,
      filled`{{ ${variable} ${oneOf(":= =")} ${tie("pipeline")} }}`,
      filled`{{ if ${declaration}${tie("pipeline")} }}${tie("body")}${fc.oneof(fc.constant(""), filled`{{ else if ${operand} }}${tie("body")}`)}${otherwise}{{ end }}`,
      filled`{{ with ${declaration}${tie("pipeline")} }}${tie("body")}${fc.oneof(fc.constant(""), filled`{{ else with ${operand} }}${tie("body")}`)}${otherwise}{{ end }}`,
      filled`{{ range ${fc.oneof(declaration, fc.constantFrom("$a, $b := ", "$b, $a = "))}${mostly(oneOf("$.l $.m $.mix $.el $.n $.nope 2 $.z"), reference)} }}${loopBody}${otherwise}{{ end }}`,
    ),
    body: runOf(tie("statement"), 3),
  };
});

/** Always parses. */
export const programs: Arbitrary<string> = filled`{{ $a := 1 }}{{ $b := .m }}${body}{{ ${pipeline} }}|{{ $a }}|{{ $b }}`;

export const printfCalls: Arbitrary<string> = filled`{{ printf ${format} ${runOf(plainValue, 3, " ")} }}`;

const token = fc.oneof(
  oneOf("if else end range with define block template break continue nil true print not $ $a . .l .m .é ( ) | := = ,"),
  oneOf(
    "1 -1 +1 0x1F 0o7 0b1 017 08 1_0 1__0 1. .5 1e2 1e 0x1p2 0x.p1 -0xE 18446744073709551615 1e999 - -}} }} {{ {{-",
  ),
  oneOf(String.raw`"a" "\n" "\q" "\400" "\ud800" "\'" 'a' '\'' '\"' '\xff' 'ab' '' " ' /* */ # ${"`r`"}`),
  fc.constantFrom(" ", " ", "\n"),
);
const action = fc.oneof(
  filled`{{${runOf(token, 3)}}}`,
  filled`{{ ${runOf(token, 3, " ")} }}`,
  filled`{{ print ${runOf(token, 2, " ")} }}`,
  oneOf("x {{end}} {{end}} {{else}} {{break}}"),
  fc.constantFrom(
    "{{if 1}}",
    "{{range .l}}",
    "{{with $a := 2}}",
    '{{define "a"}}',
    '{{block "a" .}}',
    '{{template "a"}}',
  ),
);

/** Mostly does not parse. */
export const tokenSoup: Arbitrary<string> = fc.oneof(action, runOf(action, 4));
