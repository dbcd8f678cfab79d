/** What holds for every parser of text. What each must accept is tested beside it. */

import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InvalidArgumentError } from "commander";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { damaged, fuzzing, interruptibly, stretches } from "../test/support/common/fuzzing.ts";
import { normalised } from "./cli/common/arguments.ts";
import { addressFlag, listOf, parseCount, parseName, parseNamespace, parseTimeout } from "./cli/common/flags.ts";
import { encodeUtf8 } from "./formats/go-template/core/bytes.ts";
import { Fault } from "./formats/go-template/core/fault.ts";
import { parseFloat64, parseInteger } from "./formats/go-template/fmt/parse-numbers.ts";
import { parseIpAddress } from "./formats/go-template/functions/crypto/ip-address.ts";
import { decodeBase32, decodeBase64 } from "./formats/go-template/functions/encoding/base64-base32.ts";
import { parseRange } from "./formats/go-template/functions/semver/range.ts";
import { formatVersion, parseVersion } from "./formats/go-template/functions/semver/version.ts";
import { parseDurationNs } from "./formats/go-template/functions/time/duration.ts";
import { parseTime } from "./formats/go-template/functions/time/parse.ts";
import { parseData, parseTemplate, TemplateError } from "./formats/go-template/template.ts";
import { type Json, parseJson, stringifyJson } from "./formats/json.ts";
import { JsonPathError, parseJsonPath } from "./formats/jsonpath/path.ts";
import { PatchError } from "./formats/patch/errors.ts";
import { applyJsonPatch } from "./formats/patch/json-patch.ts";
import { compareQuantities } from "./formats/quantity.ts";
import { parseSelector, selectorText } from "./formats/selector.ts";
import { parseDurationMs } from "./formats/time.ts";
import { parseManifests } from "./formats/yaml/manifests.ts";
import { parseGoYaml, YamlError } from "./formats/yaml/read.ts";
import { parseEvent } from "./kube/client/watch.ts";
import { parseProxy, proxyFromEnvironment } from "./kube/config/proxy.ts";
import { ApiError, NetworkError } from "./kube/errors.ts";
import { openBackup, parseIndex } from "./modules/crds/backup/format.ts";
import { readOptions } from "./modules/migrations/api/annotations/options.ts";
import { InvalidAnnotation } from "./modules/migrations/api/errors.ts";
import { generic } from "./modules/migrations/api/profile.ts";
import { readRecord, readState } from "./modules/migrations/api/stored.ts";
import { app, configMap } from "./modules/migrations/decide/fixtures.test-support.ts";
import { redact } from "./modules/migrations/job/redact.ts";
import { recordSchema } from "./modules/patches/api/revert-record.ts";
import { undo } from "./modules/patches/decide/revert/changed-fields.ts";
import { UnreadableAnnotationError } from "./modules/pipelines/api/errors.ts";
import { readAnnotation } from "./modules/pipelines/api/ownership-annotation.ts";
import { PipelineError } from "./modules/pipelines/engine/api/errors.ts";
import { parsePath } from "./modules/pipelines/engine/expressions/paths/parse.ts";
import { parseSteps } from "./modules/pipelines/preview/test-steps.ts";
import { parsePredicate } from "./modules/pipelines/spec/predicate.ts";
import { parseBody } from "./modules/pipelines/views/server/body.ts";
import { parseRoute } from "./modules/pipelines/views/server/route.ts";
import { StatusError } from "./modules/pipelines/views/status-error.ts";
import { parseClusterNodes } from "./modules/redkey/redis/protocol/cluster-nodes.ts";
import { parseInfo } from "./modules/redkey/redis/protocol/info.ts";
import { UnreadableReply, unquoted } from "./modules/redkey/redis/protocol/replies.ts";
import { parseConfigError } from "./modules/redkey/redis/steps/config-set.ts";
import { configProblem } from "./modules/redkey/redis-conf/validate.ts";
import { formatRanges, parseRanges } from "./modules/redkey/topology/model/slots.ts";
import {
  parseRecordContent,
  parseRecordHeader,
  RecordError,
  recordLabel,
  recordName,
} from "./runtime/target-writes/revert-records.ts";
import { parseReview } from "./runtime/webhook/admission.ts";

interface Parser {
  readonly name: string;
  readonly samples: readonly string[];
  /** The classes or messages of the errors that it may throw. */
  readonly refusals: readonly (RegExp | (new (...args: never[]) => Error))[];
  parse(text: string): unknown;
  /** Text that must read back as `value`. */
  print?(value: unknown): string;
}

function parser<T>(
  name: string,
  parse: (text: string) => T,
  samples: readonly string[],
  refusals: Parser["refusals"] = [],
  print?: (value: T) => string,
): Parser {
  return { name, parse, samples, refusals, print };
}

const ofBytes =
  <T>(parse: (bytes: string) => T) =>
  (text: string) =>
    parse(encodeUtf8(text));

const nested = (depth: number) => `${"[".repeat(depth)}9007199254740993${"]".repeat(depth)}`;
const json = '{"kind":"A","a":[1.5e3,{"b":null}],"__proto__":{"c":"\\u00e9\\n"},"n":9007199254740993}';
const yaml = [
  json,
  "# c\n---\nkind: List\nitems:\n- &a {kind: A, n: 0644, s: 'x', __proto__: {p: 1}}\n- <<: *a\n  t: |\n    x\n...\n",
  '%YAML 1.1\n---\nkind: A\n? k\n: - - !!binary aGk=\no: !!omap [a: 1]\ns: !!set {a}\nq: "a\n  b"\nf: 1_0.5e3\n',
];
const manifests = yaml.map((text) => text.replace("%YAML 1.1\n", ""));
const object = { a: [{ b: 1, c: "x" }], "d/e": {} };
const web = app();
const id = "a".repeat(40);
const patched = (path: string) => applyJsonPatch(object, [{ op: "add", path, value: { polluted: true } }]);
const annotated = (text: string) => ({
  apiVersion: "v1",
  kind: "A",
  metadata: { name: "a", annotations: { k: text } },
});
const parseAnnotation = (key: string) => (text: string) => readOptions(app("1", { [key]: text }), generic);
const volume = (fields: string) =>
  `[{"name":"v","ephemeral":{"volumeClaimTemplate":{"spec":{},"metadata":{"managedFields":[{"fieldsV1":${fields}}]}}}}]`;
const recordHead = { target: { apiVersion: "v1", kind: "A", namespace: "n", name: "a" }, uid: "u", basis: "b" };
const revertRecord = (fields: string, head = "") => ({
  metadata: {
    name: recordName("p", recordHead),
    labels: { [recordLabel]: "p" },
    annotations: { "keelson.dev/format-version": "1", "keelson.dev/target": head },
  },
  data: { "record.json": Buffer.from(fields).toString("base64") },
});
const recordOf = (rest: string) => `{"fields":[{"authors":[{"name":"e","hash":"h"}],"shown":"s",${rest}}]}`;
const reverted = (text: string) =>
  stringifyJson(undo(object, parseRecordContent(revertRecord(text), recordSchema).fields).object);
const backup = new URL("../test/cases/backup-format-1/", import.meta.url);
const backupIndex = JSON.stringify(JSON.parse(await readFile(new URL("index.json", backup), "utf8")));

const parsers = [
  parser(
    "watch events",
    (text) => parseEvent(text, "watch"),
    ['{"type":"ADDED","object":{"code":410,"metadata":{"name":"ERROR","resourceVersion":"1"}}}'],
    [ApiError, NetworkError],
  ),
  parser("JSON", parseJson, [json, nested(3)], [SyntaxError]),
  parser("manifests", (text) => parseManifests(text, "f"), manifests, [/^f:\d+(:\d+)?: /]),
  parser("template data", (text) => parseData(text).copy(), yaml, [YamlError]),
  parser("Go's YAML", parseGoYaml, yaml, [YamlError]),
  parser(
    "templates",
    parseTemplate,
    ["a {{- if (eq .a 1.5) }}{{ $x := \"s\" | print 'c' }}{{ else if .b.c }}{{/* c */}}{{ end }}"],
    [TemplateError],
  ),
  parser(
    "JSONPath",
    (text) => parseJsonPath(text).matches(object),
    ['.a[?(@.c=="x")].b', "..a[0:1,2]['b']"],
    [JsonPathError],
  ),
  parser("JSON pointers", patched, ["/a/0/b", "/d~1e/__proto__", "/a/-"], [PatchError]),
  parser(
    "selectors",
    (text) => selectorText(parseSelector(text)),
    ["a=b, c != d,e in (f, g),!h,i notin (j)"],
    [/label selector/],
    String,
  ),
  parser("quantities", (text) => compareQuantities(text, "1Gi"), ["-10.50Mi", "1e+30", "100m"]),
  parser("durations", parseDurationMs, ["1h30.5m10ms"]),
  parser("Go's durations", ofBytes(parseDurationNs), ["-1h30.5m10ms"]),
  parser("Go's numbers", (text) => [parseInteger(text), parseFloat64(text)], ["-0x1_f", "10.5e-3", "0x1.8p2"]),
  parser("versions", ofBytes(parseVersion), ["v1.2.3-rc.1+b.2"], [Fault], formatVersion),
  parser("version ranges", ofBytes(parseRange), [">=1.2.x, <2 || ~3.1-0 || 1 - 2"], [Fault]),
  parser(
    "times",
    ofBytes((text) => parseTime("2006-01-02T15:04:05Z07:00", text)),
    ["2026-01-02T03:04:05.678+01:00"],
  ),
  parser(
    "time layouts",
    ofBytes((layout) => parseTime(layout, "Jan  2 03:04:05.000")),
    ["Jan _2 15:04:05.000"],
  ),
  parser("IP addresses", ofBytes(parseIpAddress), ["192.0.2.1", "2001:db8::192.0.2.1"]),
  parser(
    "base 32 and 64",
    ofBytes((text) => [decodeBase32(text), decodeBase64(text)]),
    ["MFRGG===", "YWJj\nZA=="],
  ),
  parser(
    "pipeline paths",
    (text) => parsePath(`$${text}`, "p"),
    [".a[?(!(@.b == 'x') && @.c < 1)]..d[1:]['e',0]"],
    [PipelineError],
  ),
  parser(
    "predicates",
    (text) => parsePredicate(parseGoYaml(text), "p"),
    ["And: [LabelChanged, {Not: {Or: []}}]"],
    [YamlError, /^(p[. ]|a predicate)/],
  ),
  parser(
    "pipeline tests",
    (text) => parseSteps(parseGoYaml(text), "f"),
    ["- apply: {apiVersion: v1, kind: A, metadata: {name: a}}\n- restart\n- advance: 5m\n- expect: []"],
    [YamlError, /^f: /],
  ),
  parser(
    "ownership marks",
    (text) => readAnnotation(annotated(text), "k"),
    ['{"version":1,"kind":"A","name":"a","type":"Patcher","created":false,"row":"r","leaves":[[["a"],"d"]]}'],
    [UnreadableAnnotationError],
  ),
  parser(
    "view routes",
    (text) => parseRoute("GET", text),
    ["/apis/g/v1/namespaces/n/r/?watch=1&labelSelector=a+in+(b)&fieldSelector=metadata.name%3Da\\,b"],
    [StatusError],
  ),
  parser("view bodies", (text) => parseBody("application/yaml", Buffer.from(text)), yaml, [StatusError]),
  parser("admission reviews", parseReview, [
    '{"apiVersion":"admission.k8s.io/v1","request":{"uid":"u","operation":"CREATE","object":{}}}',
  ]),
  parser("migration annotations", parseAnnotation("migration-volumes"), [volume('{"a":[1]}')], [InvalidAnnotation]),
  parser(
    "migration records",
    (text) => [
      readState(configMap(web, "s", { history: text }), web),
      readRecord(configMap(web, "r", { applied: text }), web),
    ],
    ['[{"id":"a","outcome":"Succeeded","attempts":1}]', '["a"]'],
  ),
  parser(
    "revert records",
    reverted,
    [
      '"path":["a",{"keys":{"b":1}},"c"],"original":{"value":[9007199254740993]},"written":{"value":"x"},"existed":1',
      '"path":["a",{"value":2}],"original":{"value":2},"written":{},"earlier":{"value":null},"index":0',
    ].map(recordOf),
    [RecordError],
  ),
  parser(
    "revert records' targets",
    (text) => expect(recordName("p", parseRecordHeader(revertRecord("", text)))).toBe(recordName("p", recordHead)),
    [stringifyJson(recordHead)],
    [RecordError],
  ),
  parser("a backup's index", (text) => parseIndex(text, "f"), [backupIndex], [/^f is /], stringifyJson),
  parser("log redaction", redact, [
    'pg://u:p@h/d (u:p@tcp(h) u/p@h password="a\\"b" token={c} --token d Bearer abcdefgh',
  ]),
  parser(
    "CLUSTER NODES",
    parseClusterNodes,
    [`${id} 192.0.2.1:6379@16379,h myself,master - 0 0 1 connected 0-5 7 [8->-${id}]\n`],
    [UnreadableReply],
  ),
  parser(
    "INFO",
    parseInfo,
    ["role:master\r\ncluster_enabled:1\r\nloading:0\r\nused_memory:1\r\nmaxmemory:0\r\n# Keyspace\r\ndb0:keys=1\r\n"],
    [UnreadableReply],
  ),
  parser("Redis errors", (text) => [parseConfigError(text, [["requirepass", "p"]]), unquoted(text)], [
    "ERR CONFIG SET failed (possibly related to argument 'a') - can't set immutable config",
  ]),
  parser("redis.conf", configProblem, ["# c\nmaxmemory 100mb\r\nsave \"\\x41 b\" 'c'\n"]),
  parser("slot ranges", parseRanges, ["0-5460, 6000 7"], [/is not a slot/], formatRanges),
  parser("proxies", (text) => parseProxy(text, "p"), ["socks5://u:p@proxy.test:1080"], [/^p must be/]),
  parser(
    "NO_PROXY",
    (text) => proxyFromEnvironment(new URL("https://192.0.2.1"), { HTTPS_PROXY: "proxy.test", NO_PROXY: text }),
    ["*.a.test:443, 198.51.100.0/24,[2001:db8::1]:1,2001:db8::/32"],
  ),
  parser("arguments", (text) => normalised(text.split(" ")), ["-n a --context=b status -o=json"]),
  parser(
    "address flags",
    (text) => addressFlag("--a", "", 1).parseArg?.(text, ""),
    ["[::1]:80", "a.test:80"],
    [InvalidArgumentError],
  ),
  parser("count flags", parseCount, ["10"], [InvalidArgumentError], String),
  parser("timeout flags", parseTimeout, ["1m30s"], [InvalidArgumentError]),
  parser("name flags", listOf(parseName), ["a-b.c, d"], [InvalidArgumentError], String),
  parser("namespace flags", listOf(parseNamespace), ["a-b, c"], [InvalidArgumentError], String),
];

const prototypeKeys = () => [Object.prototype, Array.prototype].flatMap((prototype) => Reflect.ownKeys(prototype));
const prototypeKeysBefore = prototypeKeys();

describe.each(parsers)("$name", ({ parse, print, samples, refusals }) => {
  function attempt(text: string): { value: unknown } | undefined {
    try {
      return { value: parse(text) };
    } catch (error) {
      const { message } = error as Error;
      const isOwn = refusals.some((kind) => (kind instanceof RegExp ? kind.test(message) : error instanceof kind));
      if (!isOwn || /call stack|resource exhaustion/.test(message)) throw error;
      return undefined;
    }
  }

  test("damaged text gives a value or the parser's own error, and changes no prototype", () => {
    for (const sample of samples) parse(sample);
    const property = fc.property(damaged(samples), (text) => {
      const read = attempt(text);
      if (read && print) expect(parse(print(read.value))).toEqual(read.value);
    });

    fc.assert(property, fuzzing(200));

    expect(prototypeKeys()).toEqual(prototypeKeysBefore);
  });

  test("text with one part repeated to 200 kB neither hangs nor overflows the stack", () => {
    const property = fc.property(stretches(samples), ({ head, unit, tail }) =>
      interruptibly(10_000, () => attempt(head + unit.repeat(200_000 / unit.length) + tail)),
    );
    const { seed, numRuns } = fuzzing(200);

    fc.assert(property, { seed, numRuns: Math.ceil(numRuns / 100), endOnFailure: true });
  });
});

test("JSON of any depth keeps its long integers", () => {
  let value = parseJson(nested(100_000));
  while (Array.isArray(value)) value = value[0];
  expect(value).toBe(9007199254740993n);
});

test("JSON with millions of escapes keeps its long integers", () => {
  expect(parseJson(`["${"\\n".repeat(8e6)}",9007199254740993]`)).toHaveProperty("1", 9007199254740993n);
});

test("a deep value in a field of any type is an invalid annotation", () => {
  expect(() => parseAnnotation("migration-volumes")(volume(nested(50_000)))).toThrow(InvalidAnnotation);
});

test.for([
  ["a value that is too deep", `"path":["a"],"original":{"value":${nested(50_000)}},"written":{}`],
  ["a path that is too long", `"path":[${'"z",'.repeat(50_000)}"z"],"original":{"value":1},"written":{}`],
  ["a negative depth", '"path":["z"],"original":{},"written":{},"existed":-1'],
  ["an index between two items", '"path":["a",{"value":2}],"original":{"value":2},"written":{},"index":0.5'],
  ["a misspelt value, which would read as none", '"path":["z"],"original":{"valu":1},"written":{}'],
  ["an empty step", '"path":["a",{}],"original":{},"written":{}'],
  ["a step that fits every item", '"path":["a",{"keys":{}}],"original":{},"written":{}'],
])("a revert record with %s is damaged", ([, rest = ""]) => {
  expect(() => reverted(recordOf(rest))).toThrow("is damaged");
});

test("a backup whose index is damaged is refused, or restores what it would have", async ({ onTestFinished }) => {
  const folder = await mkdtemp(join(tmpdir(), "keelson-index-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await cp(backup, folder, { recursive: true });
  const { crds } = parseIndex(backupIndex, folder);
  const property = fc.asyncProperty(damaged([backupIndex]), async (text) => {
    await writeFile(join(folder, "index.json"), text);
    await openBackup(folder).then(
      ({ index }) => expect(index.crds).toEqual(crds),
      ({ message }) => expect(message).toContain(`${folder} is `),
    );
  });
  const examples = ['"v1"', '"relics.format-one.test.keelson.dev"'].map((part) => [backupIndex.replace(part, '"v2"')]);

  await fc.assert(property, { ...fuzzing(200), examples });
});

test("a manifest reads the same as JSON and as YAML", () => {
  const property = fc.property(fc.json({ stringUnit: "grapheme" }), (value) => {
    const text = `{"kind":"A","__proto__":${value}}`;
    const read = (written: string): Json | undefined => parseManifests(written, "f")[0]?.object;
    expect(stringifyJson(read(`# only YAML has comments\n${text}`))).toBe(stringifyJson(read(text)));
  });

  fc.assert(property, fuzzing(300));
});
