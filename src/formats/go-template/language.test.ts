import { expect, test } from "vitest";
import { parseTemplate, TemplateError } from "./template.ts";

const dot = { n: null, l: [null], i: 2, m: { b: 1, a: 2 } };

async function render(text) {
  return (await parseTemplate(text).render(dot)).text;
}

test.each([
  ["an absent key is a nil map", '{{ hasKey .nope "a" }} {{ merge .nope .m }}', "false map[a:2 b:1]"],
  ["a null becomes absent at the end of a command", "{{ (.n).x }} {{ .n | keys }}", "<no value> []"],
  ["a written number takes the parameter's type", '{{ repeat 2.0 "a" }} {{ round 1.25 1 1 }}', "aa 1.2"],
  ["a range over an integer keeps its type", "{{ range .i }}{{ typeOf . }} {{ end }}", "int64 int64 "],
  [
    "= reaches an outer variable and := hides it",
    "{{ $x := 0 }}{{ if 1 }}{{ $x = 1 }}{{ $x := 2 }}{{ end }}{{ $x }}",
    "1",
  ],
  [
    "a break in a range's else ends only that range",
    "{{ range 2 }}{{ range 0 }}{{ else }}{{ break }}{{ end }}x{{ end }}",
    "xx",
  ],
  ["a blank definition gives way", '{{ define "x" }}a{{ end }}{{ define "x" }} {{ end }}{{ template "x" }}', "a"],
  ["a map of strings has an empty string for an absent key", '[{{ index (split "," "a") "_9" }}]', "[]"],
  ["keys and values come in the order of the keys", "{{ keys .m }} {{ values .m }}", "[a b] [2 1]"],
  [
    "sortAlpha sorts a list of strings in place",
    '{{ $l := splitList "" "ba" }}{{ $_ := sortAlpha $l }}{{ $l }}',
    "[a b]",
  ],
  ["merge fills only what is empty", '{{ merge (dict "a" 0 "b" 5) .m }}', "map[a:2 b:5]"],
  ["float arithmetic is decimal", "{{ addf 0.1 0.2 }} {{ divf 2 3 }}", "0.3 0.6666666666666667"],
  [
    "exact halves are printed to even",
    '{{ printf "%.0f %.0f %.2f %.1x" 0.5 1.5 0.125 1.03125 }}',
    "0 2 0.12 0x1.0p+00",
  ],
  ["case changes rune for rune", '{{ upper "ßé" }} {{ lower "İΣ" }} {{ title "ǆa b_c-d" }}', "ßÉ iσ ǅa B_c-D"],
  ["trim knows Unicode's spaces, and bytes that only look like them", '{{ trim "\\u0085à\\u00a0" }}', "à"],
  ["methods take arguments, also through a pipe", '{{ "2006" | (toDate "2006-01" "2024-03").Format }}', "2024"],
  [
    "named integers compare as integers",
    '{{ $m := (toDate "2006-01" "2024-03").Month }}{{ $m }} {{ eq $m 3 }}',
    "March true",
  ],
])("%s", async (_, text, expected) => {
  expect(await render(text)).toBe(expected);
});

test.each([
  ["a null is no map", '{{ hasKey .n "a" }}'],
  ["a null item has no fields", "{{ range .l }}{{ .x }}{{ end }}"],
  ["a nil map cannot be written to", '{{ set .nope "a" 1 }}'],
  ["a map of strings is not a map of anything", '{{ keys (split "," "a") }}'],
  ["assigning needs a declaration", "{{ $x = 1 }}"],
  ["a name is defined once", '{{ define "x" }}a{{ end }}{{ define "x" }}b{{ end }}'],
  ["a block is outside the range around it", '{{ range 1 }}{{ block "x" . }}{{ break }}{{ end }}{{ end }}'],
  ["slice is for lists only", '{{ slice "abc" 1 }}'],
  ["required refuses an empty string", '{{ required "m" "" }}'],
])("%s", async (_, text) => {
  await expect(render(text)).rejects.toBeInstanceOf(TemplateError);
});
