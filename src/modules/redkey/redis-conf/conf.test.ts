import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fuzzing } from "../../../../test/support/common/fuzzing.ts";
import { revisionSpecOf } from "../api/revision-spec.ts";
import { configChange } from "./change.ts";
import { authConf, redisConf } from "./conf.ts";
import { confLinesOf } from "./syntax.ts";
import { configProblem } from "./validate.ts";

const confOf = (spec) => redisConf(revisionSpecOf({ primaries: 1, ...spec }, 1));

test("an ephemeral cluster's file has the five parts in order", () => {
  expect(confOf({ config: "maxmemory 90mb\n" })).toBe(`dir /tmp
cluster-enabled yes
cluster-node-timeout 5000
cluster-require-full-coverage no
cluster-allow-reads-when-down yes
cluster-allow-replica-migration no
cluster-config-file /tmp/nodes.conf
appendonly no
save ""
maxmemory 90mb
include /auth/auth.conf
`);
});

test("a last line with no newline does not swallow the include", () => {
  expect(confOf({ mode: "standalone", ephemeral: false, storage: "1Gi", config: "# note" })).toBe(
    "dir /data\ncluster-enabled no\nappendonly yes\n# note\ninclude /auth/auth.conf\n",
  );
});

test.for([
  ["  MaxMemory \t 1mb \r", ["maxmemory", "1mb"]],
  ["hz 1 # more", ["hz", "1", "#", "more"]],
  [String.raw`a "x\"\n\x41\xZ\\" ""`, ["a", 'x"\nAxZ\\', ""]],
  [String.raw`a 'it\'s \n'`, ["a", String.raw`it's \n`]],
  ['a b"c d"', ["a", "bc d"]],
  ['a "b"c', undefined],
  ["a 'b", undefined],
  ['a "b\\', undefined],
])("%j splits as the server splits it", ([line, words]) => {
  expect(confLinesOf(`# it's a comment\n\r\n${line}`)).toEqual([{ number: 3, words }]);
});

describe("authConf", () => {
  test("no password gives no directive", () => {
    expect(confLinesOf(authConf(undefined))).toEqual([]);
  });

  test("a password cannot add a line", () => {
    expect(authConf('é"\nport 1').split("\n")[0]).toBe(String.raw`requirepass "\xc3\xa9\x22\x0aport\x201"`);
  });

  test("any password survives quoting and parsing as exactly two directives", () => {
    const awkward = fc.constantFrom('"', "'", "\\", "\\x41", "\n", "\r", "\0", " ", "#", "a");
    const passwords = fc.oneof(fc.uint8Array(), fc.string({ unit: "binary" }), fc.string({ unit: awkward }));
    const property = fc.property(passwords, (password) => {
      const bytes = Buffer.from(password).toString("latin1");
      expect(confLinesOf(authConf(password)).map(({ words }) => words)).toEqual([
        ["requirepass", bytes],
        ["masterauth", bytes],
      ]);
    });
    fc.assert(property, fuzzing(1000));
  });
});

describe("configProblem", () => {
  const cluster = { mode: "cluster" };

  test.for([
    'hz "hidden',
    "hz hidden\0",
    "hidden",
    "requirepass hidden",
    '"REQUIRE\\x70ass" hidden',
    "masterauth hidden",
    "primaryauth hidden",
    "masteruser hidden",
    "aclfile /hidden",
    "user default on >hidden",
    "user app on >hidden",
    'user app on "<hidden"',
    "tls-key-file-pass hidden",
    "appendonly hidden",
    "port 7000",
    "cluster-port 7000",
    "cluster-announce-port 7000",
    "cluster-announce-ip hidden",
    "bind 127.0.0.1 -::1",
    "daemonize yes",
    "tls-cluster yes",
    "rename-command Config hidden",
    "protected-mode yes",
    "cluster-enabled no",
    "replicaof hidden 6379",
  ])("%j is refused by its line, with no value quoted", (line) => {
    const problem = configProblem(`# fine\r\nhz 10\n${line}\n`, cluster);
    expect(problem).toMatch(/^line 3\b/);
    expect(problem).not.toMatch(/hidden|7000/);
  });

  test.for([
    ["", cluster],
    ['port 6379\nbind * -::*\nsave ""\ncluster-enabled yes\nprotected-mode no', cluster],
    ['# requirepass "x\nrename-command KEYS ""\nuser app on #ab', cluster],
    ["protected-mode yes", { auth: { secret: "s" } }],
    ["cluster-enabled no\nreplicaof elsewhere 6379", { mode: "standalone" }],
    ["cluster-enabled no\nprotected-mode yes", undefined],
  ])("%j is accepted", ([text, spec]) => {
    expect(configProblem(text, spec)).toBeUndefined();
  });

  test.for(["ipv4 192.0.2.1", "ipv6 2001:db8::1"])("only a lone server may announce the client address %s", (rest) => {
    const line = `cluster-announce-client-${rest}`;

    expect(configProblem(line, { primaries: 1 })).toBeUndefined();
    expect(configProblem(line, { primaries: 2 })).toMatch(/same address/);
    expect(configProblem(line, { primaries: 1, replicasPerPrimary: 1 })).toMatch(/same address/);
  });
});

describe("configChange", () => {
  const none = { is: "none" };
  const live = (pairs) => ({ is: "live", pairs: Object.entries(pairs) });
  const restart = (...directives) => ({ is: "restart", directives });
  const limit = "client-output-buffer-limit";

  test.for([
    ["spelling does not count", "hz 10\nmaxmemory 1mb", '# c\r\nMAXMEMORY "1mb"\r\n\r\n hz  10', none],
    ["the last value wins", "hz 10", "hz 20\nhz 10", none],
    ["an alias is the same directive", "slave-read-only no", "replica-read-only no", none],
    ["changed and new go together", "hz 10", "hz 20\nmaxmemory 1mb", live({ hz: "20", maxmemory: "1mb" })],
    [
      "removing an overriding line uncovers ours",
      "appendonly no\nappendonly yes",
      "appendonly no",
      live({ appendonly: "no" }),
    ],
    ["save lines are joined", 'save ""', 'save ""\nsave 3600 1\nsave "300 100"', live({ save: "3600 1 300 100" })],
    ["an empty save clears earlier ones", "save 60 1", 'save 60 1\nsave ""', live({ save: "" })],
    [
      "buffer limits are joined",
      "",
      `${limit} normal 1 1 1\n${limit} pubsub 2 2 2`,
      live({ [limit]: "normal 1 1 1 pubsub 2 2 2" }),
    ],
    [
      "a removed class of limit restarts",
      `${limit} normal 1 1 1 pubsub 2 2 2`,
      `${limit} pubsub 2 2 2`,
      restart(limit),
    ],
    ["text keeps its encoding", "", "proc-title-template 'é b'", live({ "proc-title-template": "é b" })],
    ["bytes that are not text restart", "", 'proc-title-template "\\xff"', restart("proc-title-template")],
    ["a removed directive restarts", "hz 10\nmaxmemory 1mb", "hz 20", restart("maxmemory")],
    ["an immutable directive restarts", "hz 10", "hz 20\ndatabases 4", restart("databases")],
    ["an earlier include counts too", "include /b", "include /a\ninclude /b", restart("include")],
  ])("%s", ([, before, after, change]) => {
    expect(configChange(before, after)).toEqual(change);
  });
});
