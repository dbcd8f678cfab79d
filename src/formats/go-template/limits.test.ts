import { expect, test } from "vitest";
import { parseTemplate, TemplateError } from "./template.ts";

/** With the clock stopped, so that a busy machine cannot change which limit is met. */
async function render(text, options = {}) {
  return (await parseTemplate(text).render({}, { elapsedMs: () => 0, ...options })).text;
}

const steps = "1,000,000 steps";
const items = "100,000 items";
const string = "8,388,608 bytes in a string";
const total = "67,108,864 bytes in all";
const nesting = "100 levels of nesting";
const calls = "100 templates calling each other";

const big = '{{ $s := repeat 1000000 "x" }}';
const cycle = '{{ $m := dict }}{{ $_ := set $m "m" $m }}{{ $n := dict }}{{ $_ := set $n "m" $n }}';
const doubled = "{{ $m := 1 }}{{ $n := 1 }}{{ range 60 }}{{ $m = dict 1 $m 2 $m }}{{ $n = dict 1 $n 2 $n }}{{ end }}";
const walks = ["$m", "toJson $m", "toYaml $m", "deepCopy $m", "deepEqual $m $n", "merge $m $n", "uniq (list $m $n)"];

test.each([
  ["{{ range 9223372036854775807 }}{{ end }}", steps],
  ["{{ until 1000000000 }}", items],
  ["{{ untilStep 0 -9223372036854775807 -1 }}", items],
  ["{{ seq 1000000000 }}", items],
  ["{{ $l := list 1 }}{{ range 60 }}{{ $l = concat $l $l }}{{ end }}", items],
  ["{{ append (until 100000) 1 }}", items],
  [`${big}{{ splitList "" $s }}`, items],
  ["{{ $m := dict }}{{ range 100001 }}{{ $_ := set $m (print .) 1 }}{{ end }}", items],
  ['{{ repeat 9223372036854775807 "x" }}', string],
  ['{{ indent 1000000000 "x" }}', string],
  ['{{ repeat 100000 "\\n" | nindent 100000 }}', string],
  [`${big}{{ replace "x" $s $s }}`, string],
  [`${big}{{ join $s (until 100) }}`, string],
  ['{{ printf "%1000000d" (until 100000) }}', string],
  ['{{ $s := "x" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}', string],
  ['{{ $s := "x" }}{{ range 200 }}{{ $s = b64enc $s }}{{ end }}', string],
  [`{{ define "x" }}${big}{{ range 9 }}{{ $s }}{{ end }}{{ end }}{{ include "x" . | len }}`, string],
  [`${big}{{ range 100 }}{{ $_ := upper $s }}{{ end }}`, total],
  ["{{ range 100 }}{{ $_ := until 100000 }}{{ end }}", total],
  [`${big}{{ add ${"$s ".repeat(100)} }}`, total],
  ['{{ tpl (repeat 1000000 "{{1}}") . }}', total],
  [`${big}{{ range 4 }}{{ $s }}{{ end }}`, "3,145,728 bytes of output"],
  ['{{ range 51 }}{{ lookup "v1" "Pod" "" "" }}{{ end }}', "50 lookups"],
  ['{{ print "a: &a 1\\nb: [" (repeat 101 "*a,") "]" | fromYaml }}', "100 .*aliases"],
  ['{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}', calls],
  ['{{ $t := "{{ tpl . . }}" }}{{ tpl $t $t }}', calls],
  ['{{ tpl (print "{{" (repeat 100000 "(")) . }}', nesting],
  ...walks.map((walk) => [`${cycle}{{ ${walk} }}`, nesting]),
  ...walks.map((walk) => [`${doubled}{{ ${walk} }}`, `(${steps}|${total}|${string})`]),
])("%s exceeds a limit", async (text, limit) => {
  const error = await render(text).catch((thrown) => thrown);

  expect(error).toBeInstanceOf(TemplateError);
  expect(error.message).toMatch(new RegExp(`exceeds the limit of ${limit}`));
});

test.each([
  ["{{ until 100000 | len }}", "100000"],
  ['{{ repeat 8388608 "x" | len }}', "8388608"],
  ['{{ repeat 9223372036854775807 "" }}', ""],
  ["{{ until 100000 | uniq | sortAlpha | last }}", "99999"],
  ['{{ range 50 }}{{ $_ := lookup "v1" "Pod" "" "" }}{{ end }}', ""],
  [`${big}{{ $m := dict "s" $s }}{{ range 100 }}{{ $_ := index $m "s" | default "" | required "" }}{{ end }}`, ""],
  [`${big}{{ contains (print $s "y" $s) (repeat 4 $s) }}`, "false"],
  [`${cycle}{{ $m.m.m.m | len }}`, "1"],
])("%s is within the limits", async (text, expected) => {
  expect(await render(text)).toBe(expected);
});

test.each([
  ["parentheses", `{{ ${"(".repeat(100_000)}`, nesting],
  ["ifs", "{{ if 1 }}".repeat(100_000), nesting],
  ["blocks", '{{ block "x" . }}'.repeat(100_000), nesting],
  ["actions", "{{1}}".repeat(300_000), total],
])("the parser refuses too many %s", (_, text, limit) => {
  expect(() => parseTemplate(text)).toThrow(limit);
});

test("a chain of else if is not nesting", async () => {
  expect(await render(`{{ if 0 }}${"{{ else if 0 }}".repeat(20_000)}{{ else }}last{{ end }}`)).toBe("last");
});

test("the deepest nesting at every level of the deepest recursion fits the stack", async () => {
  const inner = `{{ ${"print (".repeat(48)}include "x" .${")".repeat(48)} }}`;
  const body = `${"{{ range 1 }}".repeat(50)}${inner}${"{{ end }}".repeat(50)}`;

  await expect(render(`{{ define "x" }}${body}{{ end }}{{ template "x" }}`)).rejects.toThrow(calls);
});

/** A clock that moves a millisecond whenever it is read. */
function busyClock() {
  const clock = { ms: 0, read: () => clock.ms++ };
  return clock;
}

test("computing is limited", async () => {
  const rendering = render("{{ range 100000 }}{{ add 1 . }}{{ end }}", { elapsedMs: busyClock().read });

  await expect(rendering).rejects.toThrow("2,000 ms of computing");
});

test("a long render lets other work run every 10 ms, and neither that time nor its lookups count as computing", async () => {
  const clock = busyClock();
  let turns = 0;
  let other = setImmediate(function work() {
    turns += 1;
    clock.ms += 60_000;
    other = setImmediate(work);
  });
  const lookup = async () => {
    await Promise.resolve();
    clock.ms += 60_000;
    return {};
  };

  const text = '{{ $_ := lookup "v1" "Pod" "" "" }}{{ range 500 }}{{ $_ := add 1 . }}{{ end }}done';
  const rendered = await render(text, { elapsedMs: clock.read, lookup }).finally(() => clearImmediate(other));

  expect(rendered).toBe("done");
  expect(turns).toBeGreaterThanOrEqual(50);
  expect(turns).toBeLessThan(70);
});

test("a small render does not wait for the event loop", async () => {
  let waited = false;
  const other = setImmediate(() => {
    waited = true;
  });

  await render('{{ range 3 }}{{ tpl "{{ . }}" . }}{{ end }}');
  clearImmediate(other);

  expect(waited).toBe(false);
});

test("a limit can be changed for one render", async () => {
  await expect(render("four", { limits: { outputBytes: 3 } })).rejects.toThrow("3 bytes of output");
});
