import { describe, expect, test } from "vitest";
import { secretDataOf, secretText } from "../../../../kube/objects/secret-data.ts";
import { alwaysValid, issueAuthority, issueLeaf } from "../../../../runtime/certificates/issue.ts";
import { authKey } from "../../api/names.ts";
import { versionAnnotation } from "../../manifests/auth-secret.ts";
import { certificateConfigOf, storedTlsIn, tlsSecretParts } from "../../manifests/tls-secret.ts";
import { observedFrom } from "../../observe/from-snapshot.ts";
import { emptyHistory } from "../../observe/observed.ts";
import { wantedPassword } from "../../observe/passwords.ts";
import { observeTls, transportsOf } from "../../observe/tls.ts";
import { observedDuring, running } from "../../preview/redkey.test-support.ts";
import { standInsFor } from "../../preview/stand-ins.ts";
import { authConf } from "../../redis-conf/conf.ts";
import { confLinesOf } from "../../redis-conf/syntax.ts";
import { configProblem } from "../../redis-conf/validate.ts";
import { announcementOf } from "../common/addresses.ts";
import { decide } from "../decide.ts";
import { decideAuth } from "./auth.ts";
import { awaitAddresses, externalUpkeep } from "./external-services.ts";
import { tlsUpkeep } from "./tls.ts";

const reader = { name: "reader", passwordSecret: "one", rules: "~* +@read" };
const storedIn = (actions, key) => actions.find((action) => action.key === key)?.manifest;
const stepsIn = (actions) => actions.flatMap(({ step }) => (step ? [`${step.do} ${step.pod.ordinal}`] : []));
const withServer = (snapshot, pod, change) => ({
  ...snapshot,
  replies: new Map(snapshot.replies).set(pod, change(snapshot.replies.get(pod))),
});

describe("TLS", () => {
  const { snapshot } = running({ primaries: 2, tls: { secretName: "old" } });
  const renewed = { ...snapshot.certificate, cert: "new", fingerprint: "new", authorities: ["new"] };
  const withRecord = (fields) => {
    const record = { ...storedTlsIn(snapshot.objects.tlsSecret), ...fields };
    return {
      ...snapshot,
      objects: {
        ...snapshot.objects,
        tlsSecret: { ...snapshot.objects.tlsSecret, ...{ data: tlsSecretParts(record).data } },
      },
    };
  };
  const loadedOn = (state, ...pods) =>
    pods.reduce((next, pod) => {
      const file = Object.fromEntries(certificateConfigOf(storedTlsIn(state.objects.tlsSecret)));
      return withServer(next, pod, (reply) => ({
        ...reply,
        state: { ...reply.state, config: { ...reply.state.config, ...file } },
      }));
    }, state);
  const recordAfter = (state, more) =>
    storedTlsIn(storedIn(decide(observedFrom({ ...state, certificate: renewed, ...more })).actions, "tlsSecret"));

  test("a new authority is trusted by every server before any presents it, and the old one goes last", () => {
    const adding = recordAfter(snapshot);
    expect(adding).toMatchObject({ cert: "old", authorities: ["old", "new"] });
    expect(recordAfter(loadedOn(withRecord(adding), "db-0"))).toBeUndefined();
    const trusted = recordAfter(loadedOn(withRecord(adding), "db-0", "db-1"));
    const presenting = recordAfter(withRecord(trusted));
    expect(presenting).toMatchObject({ cert: "new", authorities: ["old", "new"], earlier: ["old"] });
    expect(recordAfter(loadedOn(withRecord(presenting), "db-1"))).toBeUndefined();
    expect(recordAfter(loadedOn(withRecord(presenting), "db-0", "db-1"))).toMatchObject({
      cert: "new",
      authorities: ["new"],
    });
  });

  test("a renewal goes on while the Redkey is paused, or is blocked for another reason", () => {
    for (const more of [{ isPaused: true }, { password: { reason: "SecretNotFound", message: "" } }])
      expect(recordAfter(snapshot, more)).toMatchObject({ isAddingAuthority: true });
  });

  test("no server switches until all could, and then the rest follow at once", () => {
    const off = withRecord({ isOn: false, isSwitching: true });
    const steps = (state) => stepsIn(tlsUpkeep(observedFrom(state)).actions);
    expect(steps(loadedOn(off, "db-0"))).toEqual(["loadCertificate 1"]);
    expect(steps(withServer(loadedOn(off, "db-0"), "db-1", () => new Error("no")))).toEqual([]);
    expect(steps(loadedOn(off, "db-0", "db-1"))).toEqual(["switchTls 0", "switchTls 1"]);
  });

  test("once it is on, Keelson does not fall back to plain text", () => {
    const stored = { ...storedTlsIn(snapshot.objects.tlsSecret), authorities: [] };
    const isPlainAllowed = (fields) =>
      transportsOf(snapshot.redkey, { ...stored, cert: undefined, key: undefined, peer: {}, ...fields }).includes(
        "plain",
      );
    expect([isPlainAllowed({}), isPlainAllowed({ isSwitching: true })]).toEqual([false, true]);
  });

  test("a Secret in a later format blocks the Redkey, and is left alone", () => {
    const { tlsSecret } = snapshot.objects;
    const later = { ...tlsSecret, metadata: { ...tlsSecret.metadata, annotations: { [versionAnnotation]: "2" } } };
    const { refusal, actions } = decide(
      observedFrom({ ...snapshot, certificate: renewed, objects: { ...snapshot.objects, tlsSecret: later } }),
    );
    expect([refusal.reason, storedIn(actions, "tlsSecret")]).toEqual(["UnknownFormat", undefined]);
  });
});

describe("users", () => {
  const { snapshot } = running({ primaries: 1, users: [reader] });
  const during = (users, fields = {}) => {
    const observed = observedDuring(snapshot, { users, ...fields });
    return { ...observed, ...standInsFor(snapshot.redkey.metadata, observed.spec) };
  };

  test("new rules are checked on a server before they are stored where one would start from", () => {
    const { actions } = decideAuth(during([{ ...reader, rules: "+get" }]));
    expect(actions.map((action) => action.step?.do ?? action.do)).toEqual(["checkRules", "apply"]);
    expect(
      storedIn(decideAuth({ ...during([{ ...reader, rules: "+get" }]), reachable: [] }).actions, "secret"),
    ).toBeUndefined();
  });

  test("a new Redkey's servers start with them, and without them if they keep exiting", () => {
    const fresh = {
      ...during([{ ...reader, rules: "+nonsense" }]),
      applied: undefined,
      objects: {},
      reachable: [],
      pods: [],
    };
    const secret = storedIn(decideAuth(fresh).actions, "secret");
    expect(secretText(secret, authKey)).toContain("+nonsense");
    const crashing = { ...fresh, objects: { secret }, pods: [{ restarts: 1, isRunning: false }] };
    expect(secretText(storedIn(decideAuth(crashing).actions, "secret"), authKey)).toBe(authConf(undefined));
    expect(
      stepsIn(decideAuth({ ...during([{ ...reader, rules: "+nonsense" }]), objects: { secret } }).actions),
    ).toEqual(["checkRules 0"]);
  });

  test("a rule that keeps every server from starting can be corrected", () => {
    const crashing = {
      ...during([{ ...reader, rules: "+get" }]),
      reachable: [],
      pods: [{ restarts: 3, isRunning: false }],
    };
    expect(secretText(storedIn(decideAuth(crashing).actions, "secret"), authKey)).toBe(authConf(undefined));
  });

  test("a line break or a quote in the rules cannot start another line of the file", () => {
    const secret = storedIn(decideAuth(during([{ ...reader, rules: '~"a\nuser default off' }])).actions, "secret");
    expect(confLinesOf(secretText(secret, authKey)).map(({ words }) => words.slice(0, 2))).toEqual([
      ["user", "reader"],
    ]);
  });

  test.for([
    [{ name: "default" }, "", "user default is the user of Keelson"],
    [{ rules: "~* >hunter2" }, "", "sets or resets passwords"],
    [{ rules: "NOPASS ~*" }, "", "sets or resets passwords"],
    [{ rules: "reset on +@all" }, "", "sets or resets passwords"],
    [{}, "user reader on", "is also declared in config"],
  ])("%j with the config %j is refused", ([fields, config, message]) => {
    const { refusal, actions } = decide(during([{ ...reader, ...fields }], { config }));
    expect([refusal, actions]).toEqual([{ reason: "InvalidSpec", message: expect.stringContaining(message) }, []]);
    expect(refusal.message).not.toContain("hunter2");
  });

  test("a removed user is deleted again from a server that restarts with the earlier file", () => {
    const secret = storedIn(decideAuth(during([])).actions, "secret");
    expect(secretText(secret, authKey)).not.toContain("reader");
    const later = {
      ...during([]),
      objects: { ...snapshot.objects, secret },
      history: emptyHistory(),
      nowMs: 86_400_000,
    };
    expect(decideAuth(later).actions).toMatchObject([{ do: "setUsers", removed: ["reader"] }]);
  });
});

describe("externalAccess", () => {
  test("opens no Service while a server takes clients with no password", () => {
    const observed = observedDuring(running({ users: [reader] }).snapshot, { externalAccess: {} });
    expect(externalUpkeep(observed)).toMatchObject({ actions: [], pending: { reason: "NotOpenYet" } });
  });

  test.for([
    [{ auth: { secret: "s" } }, { externalAccess: {} }],
    [{ auth: { secret: "s" }, externalAccess: {} }, { externalAccess: undefined }],
    [{ tls: {} }, { tls: undefined }],
  ])("of %j does not follow the edit %j if that is refused", ([before, edit]) => {
    const { refusal, actions } = decide(
      observedDuring(running({ tls: {}, ...before }).snapshot, { ...edit, config: "daemonize yes" }),
    );
    expect([refusal.reason, actions]).toEqual(["InvalidSpec", []]);
  });

  test("keeps the password until its Services are gone", async () => {
    const passwordWith = (isExposed) =>
      wantedPassword({ primaries: 1 }, { stored: "old", isExposed }, async () => undefined);
    expect([await passwordWith(true), await passwordWith(false)]).toEqual(["old", undefined]);
  });

  test("does not keep a password that the spec has dropped", async () => {
    const generate = (stored) =>
      wantedPassword({ primaries: 1, externalAccess: {} }, { stored, mayGenerate: true }, async () => undefined);
    const generated = await generate("old");
    expect([generated.length > 40, await generate(generated)]).toEqual([true, generated]);
  });

  test("keeps a generated password and the servers' client certificate in a second Secret, for when the first is deleted", async () => {
    const { snapshot } = running({ users: [reader], tls: {}, externalAccess: {} });
    const {
      objects: { spareSecret },
      redkey,
      active: { spec },
      password,
    } = snapshot;
    expect(await wantedPassword(spec, { spare: spareSecret, mayGenerate: true }, async () => undefined)).toBe(password);
    const authority = await issueAuthority("one", alwaysValid);
    const pair = await issueLeaf(authority, { hosts: ["db"] }, alwaysValid);
    const issuerSecret = {
      data: secretDataOf({ "tls.crt": pair.cert, "tls.key": pair.key, "ca.crt": authority.cert }),
    };
    expect((await observeTls(redkey, spec, { spareSecret, issuerSecret }, async () => undefined)).freshPeer).toEqual(
      snapshot.freshPeer,
    );
  });

  test("generates no password while a pod would read it from the ConfigMap", async () => {
    expect(
      await wantedPassword({ primaries: 1, externalAccess: {} }, { mayGenerate: false }, async () => undefined),
    ).toBeUndefined();
  });

  test("with a load balancer, announces its name, and moves no slot until each pod has one", () => {
    const { snapshot } = running({ primaries: 2, auth: { secret: "s" }, externalAccess: { type: "LoadBalancer" } });
    expect(announcementOf("db-1", false, observedFrom(snapshot))).toMatchObject({
      "cluster-announce-hostname": "db-1-ext",
      "cluster-announce-ip": "",
    });
    const podServices = new Map(snapshot.podServices).set("db-1-ext", {
      ...snapshot.podServices.get("db-1-ext"),
      status: {},
    });
    expect(awaitAddresses(observedDuring({ ...snapshot, podServices }, { primaries: 3 }))).toMatchObject({
      reason: "WaitingForAddress",
    });
  });
});

test.for([
  [{ tls: {} }, "tls-port 6380", "tls"],
  [{ tls: {} }, "cluster-preferred-endpoint-type ip", "tls"],
  [{ externalAccess: {} }, "cluster-announce-port 6379", "externalAccess"],
  [{ mode: "replication" }, "slaveof far 6379", "mode: replication"],
  [{ mode: "replication" }, "min-replicas-max-lag 60", "mode: replication"],
])("with %j, the config %s is refused", ([spec, config, field]) => {
  expect(configProblem(config, spec)).toContain(`is set by Keelson for ${field}`);
});
