import { describe, expect, test } from "vitest";
import { deepFreeze } from "../json.ts";
import { parseData, parseTemplate, TemplateError } from "./template.ts";

async function render(text, dot = {}, options = {}) {
  return (await parseTemplate(text).render(dot, options)).text;
}

describe("errors", () => {
  test.each([
    ["a\n\né {{ uper .s }}", "line 3, column 6: uper: no such function; did you mean upper?"],
    ["{{ constructor }}", "line 1, column 4: constructor: no such function"],
    [
      '{{ env "HOME" }}',
      "line 1, column 4: env: not offered, as it would expose the operator's environment or network",
    ],
    ["x\n{{ if .s }}", "line 2, column 4: if: is never closed with {{ end }}"],
    ["x {{ .s", "line 1, column 3: {{: the action is never closed with }}"],
    ["{{ print (len .s }}", "line 1, column 10: (: the parenthesis is never closed"],
    ["{{ .a-b }}", 'line 1, column 4: .a: cannot be followed by -; read such a key with index, as in index . "a-b"'],
    ["{{ 2i }}", "line 1, column 4: 2i: complex numbers are not supported"],
    [
      "{{ .s | upper | repeat .i }}",
      "line 1, column 17: repeat: argument 1 must be int, not int64; convert it with int",
    ],
    ["{{ .nope | b64dec }}", "line 1, column 12: b64dec: argument 1 must be string, not an absent value"],
    ["{{ print 1 .n.x }}", "line 1, column 12: .n.x: null has no field x"],
    ["{{ upper }}", "line 1, column 4: upper: takes 1 argument, not 0"],
    ["{{ range .s }}{{ end }}", "line 1, column 4: range: cannot range over string"],
    ['{{ define "x" }}\n{{ div 1 0 }}{{ end }}{{ include "x" . }}', "line 2, column 4: div: division by zero"],
    ['{{ tpl "{{ div 1 0 }}" . }}', "line 1, column 4: tpl: in its text, line 1, column 4: div: division by zero"],
    ['{{ required "set a name" .nope }}', "line 1, column 4: required: set a name"],
    ['{{ "stop" | fail }}', "line 1, column 13: fail: stop"],
  ])("the error of %j gives its position and reason", async (text, message) => {
    await expect(render(text, { s: "x", i: 2, n: null })).rejects.toMatchObject({ name: "TemplateError", message });
  });

  test("the position is also given as numbers", async () => {
    await expect(render("\n  {{ nil }}")).rejects.toMatchObject({ line: 2, column: 6 });
  });
});

describe("functions that read the clock or are random", () => {
  test.each(["now", "uuidv4", "randAlpha 3", 'tpl "{{ now }}" .'])("%s is refused, with the reason", async (call) => {
    await expect(render(`{{ ${call} }}`)).rejects.toThrow(/never settle.*inject annotation/);
  });

  test("they read the given clock where they are allowed", async () => {
    const template = parseTemplate('{{ now | unixEpoch }} {{ tpl "{{ now.Year }}" . }}', { volatile: true });

    expect((await template.render({}, { nowMs: () => 86_400_000 })).text).toBe("86400 1970");
  });

  test("randInt stays within its bounds", async () => {
    const drawn = await render("{{ range 300 }}{{ randInt -1 2 }} {{ end }}");

    expect(new Set(drawn.trim().split(" "))).toEqual(new Set(["-1", "0", "1"]));
  });
});

describe("data", () => {
  test("each render has its own copy", async () => {
    const template = parseTemplate('{{ $_ := set .m "n" (add1 .m.n) }}{{ .m.n }}');

    for (const dot of [deepFreeze({ m: { n: 1 } }), parseData('m: {"n": 1}')]) {
      expect([(await template.render(dot)).text, (await template.render(dot)).text]).toEqual(["2", "2"]);
    }
  });

  test("whole numbers are int64 as far as they fit", async () => {
    const dot = [1, 1.5, 2n ** 62n + 1n, 2n ** 64n, 1e300];

    expect(await render("{{ range . }}{{ typeOf . }} {{ end }}", dot)).toBe("int64 float64 int64 float64 float64 ");
  });

  test("__proto__ and constructor are ordinary keys", async () => {
    const dot = JSON.parse('{"__proto__": {"a": 1}}');
    const text = '{{ .a }} {{ .__proto__.a }} {{ merge . (dict "constructor" 2 "__proto__" (dict "b" 3)) | toJson }}';

    expect(await render(text, dot)).toBe('<no value> 1 {"__proto__":{"a":1,"b":3},"constructor":2}');
  });

  test("bytes that are not UTF-8 survive in bytes", async () => {
    const { text, bytes } = await parseTemplate('é{{ "\\xff" }}').render(null);

    expect([text, [...bytes]]).toEqual(["é\ufffd", [0xc3, 0xa9, 0xff]]);
  });

  test.each([
    ["{{ .GetName }} {{ range .l }}{{ $.Object.kind }}{{ end }}", "web Pod"],
    ["{{ .kind }} {{ .n }}", "own <no value>"],
    ["{{ keys . }} {{ len . }} {{ .m.GetName }}", "[kind l m n] 4 <no value>"],
    ['{{ define "x" }}{{ .GetName }}{{ end }}{{ include "x" . }}', "web"],
  ])("root fields are found only on the root dot, where it lacks the key: %s", async (text, expected) => {
    const rootFields = { GetName: "web", Object: { kind: "Pod" }, kind: "extra", n: "extra" };

    expect(await render(text, { kind: "own", n: null, l: [1], m: {} }, { rootFields })).toBe(expected);
  });
});

describe("parseData", () => {
  test.each([
    [
      '[1, 1.0, 1e3, 9007199254740993, "1", null]',
      "int64=1 float64=1 float64=1000 int64=9007199254740993 string=1 <nil>=<nil> ",
    ],
    ["- yes\n- 0644\n- 1:30\n- !!str 1\n- 2024-01-02", "bool=true int64=420 string=1:30 string=1 string=2024-01-02 "],
    ["- &a {1: x}\n- {<<: *a, b: 1, b: 2}", "map[string]interface {}=map[1:x] map[string]interface {}=map[1:x b:2] "],
    ['[\n\t"\\ud83d\\ude00\\/"\n]', "string=😀/ "],
    ["", ""],
  ])("reads %j", async (text, expected) => {
    expect(await render('{{ range . }}{{ printf "%T=%v " . . }}{{ end }}', parseData(text))).toBe(expected);
  });

  test("names the line of a fault without quoting it", () => {
    expect(() => parseData("a: 1\nb: hunter2: x")).toThrow(/^line 2, column 11: not valid YAML \([a-z ;,]+\)$/);
  });
});

describe("lookup", () => {
  const text = '{{ (lookup "v1" "Secret" .ns "é").data.n }}';

  test("is listed with its literal arguments, wherever it stands", () => {
    const { lookups } = parseTemplate(`${text}{{ define "x" }}{{ "" | lookup "v1" "Pod" (print "a") }}{{ end }}`);

    expect(lookups).toEqual([
      { apiVersion: "v1", kind: "Secret", name: "é" },
      { apiVersion: "v1", kind: "Pod", name: "" },
    ]);
  });

  test("is given its arguments as text", async () => {
    const lookup = async (...args) => ({ data: { n: args.join() } });

    expect(await render(text, { ns: "shop" }, { lookup })).toBe("v1,Secret,shop,é");
  });

  test("gives an empty map when the render has no lookup function", async () => {
    expect(await render('{{ lookup "v1" "Pod" "" "" }}')).toBe("map[]");
  });

  test.each([text, "{{ tpl .text . }}"])("a rejection becomes the cause, but not the message: %s", async (source) => {
    const cause = new Error("hunter2 is forbidden");

    const error = await render(source, { ns: "a", text }, { lookup: () => Promise.reject(cause) }).catch((e) => e);

    expect(error).toBeInstanceOf(TemplateError);
    expect(error.cause).toBe(cause);
    expect(error.message).not.toContain("hunter2");
    expect(error.detail).toContain("hunter2");
  });

  test("an abort ends the wait for a lookup that never answers", async () => {
    const controller = new AbortController();
    const reason = new Error("shutting down");

    const rendering = render(text, { ns: "a" }, { lookup: () => new Promise(() => {}), signal: controller.signal });
    controller.abort(reason);

    await expect(rendering).rejects.toBe(reason);
  });
});
