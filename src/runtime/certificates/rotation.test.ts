import { generateKeyPairSync, X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { alwaysValid, issueAuthority, issueLeaf } from "./issue.ts";
import { bundleWith, type Keyring, nextRotationStep, pairFrom, type RotationState } from "./rotation.ts";

const dayMs = 86_400_000;
const day = (count: number) => Date.UTC(2025, 0, 1) + count * dayMs;
const valid = (from: number, days: number) => ({ nowMs: day(from), lifetimeMs: days * dayMs });
const hosts = ["keelson.shop.svc", "127.0.0.1"];
const old = await issueAuthority("keelson", valid(0, 300));
const next = await issueAuthority("keelson", valid(200, 300));
const leaf = await issueLeaf(old, { hosts }, valid(150, 90));
const early = await issueLeaf(old, { hosts }, valid(0, 90));
const steady = { authority: old, leaf: early, bundle: old.cert };
const changing = { authority: next, leaf, bundle: next.cert + old.cert };
const rsaKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs8", format: "pem" });
const noted = { ...changing, publishedMs: day(200) };
const current = await issueAuthority("keelson", valid(100, 300));
const fresh = { authority: current, bundle: current.cert + next.cert + old.cert };
const premature = await issueLeaf(next, { hosts }, valid(100, 90));

test.each<[string, string, Keyring, number, Partial<RotationState>?]>([
  ["an empty Secret", "issueAuthority", { bundle: "" }, 0],
  ["no leaf", "issueLeaf", { ...steady, leaf: undefined }, 0],
  ["an authority with an RSA key", "issueAuthority", { ...steady, authority: { ...old, key: String(rsaKey) } }, 0],
  ["a young leaf", "keep", steady, 59],
  ["a leaf with a third of its life left", "issueLeaf", steady, 60],
  ["a host that the leaf lacks", "issueLeaf", steady, 1, { hosts: [...hosts, "other.svc"] }],
  ["an authority with a third of its life left", "issueAuthority", { ...steady, leaf }, 200],
  ["a new authority not yet published, though the leaf is due", "keep", noted, 230, { published: false }],
  ["a new authority just published", "notePublished", changing, 200],
  ["a new authority still settling", "keep", noted, 200.5],
  ["a new authority that has settled", "issueLeaf", noted, 201],
  [
    "a leaf that the bundle does not vouch for",
    "issueLeaf",
    { ...changing, bundle: next.cert },
    200,
    { published: false },
  ],
  ["an expired leaf, published or not", "issueLeaf", changing, 240, { published: false }],
  ["an authority that is not valid yet", "issueAuthority", steady, -1],
  ["a new authority that is not valid yet", "issueAuthority", changing, 199],
  ["a leaf that is not valid yet", "issueLeaf", { ...steady, leaf }, 149],
  ["a leaf that is not valid yet, published or not", "issueLeaf", { ...fresh, leaf }, 100, { published: false }],
  ["a valid leaf whose authority is not valid yet", "issueLeaf", { ...fresh, leaf: premature }, 100],
  ["a clock that is a minute behind the issuer's", "keep", steady, -1 / 1440],
  ["a publication that was noted in the future", "notePublished", { ...noted, publishedMs: day(230) }, 201],
  ["everything expired", "issueAuthority", changing, 600],
])("%s: %s", (_, step, keyring, today, changes) => {
  expect(nextRotationStep({ keyring, hosts, published: true, nowMs: day(today), settleMs: dayMs, ...changes })).toBe(
    step,
  );
});

test("a new authority is published together with the one in use, and no other", async () => {
  const third = await issueAuthority("keelson", valid(400, 300));
  expect(bundleWith(third, changing)).toBe(third.cert + old.cert);
  expect(bundleWith(third, { bundle: changing.bundle })).toBe(third.cert);
});

test("a leaf is a server certificate that chains to its authority and tolerates a slow clock", () => {
  const [server, authority] = [new X509Certificate(early.cert), new X509Certificate(old.cert)];
  expect([server.checkIssued(authority), server.verify(authority.publicKey), authority.ca, server.ca]).toEqual([
    true,
    true,
    true,
    false,
  ]);
  expect(server.keyUsage).toEqual(["1.3.6.1.5.5.7.3.1"]);
  expect(Date.parse(server.validFrom)).toBeLessThan(day(0));
});

test("a certificate for any time starts in 1970 and has no end in sight", async () => {
  const { validFrom, validTo } = new X509Certificate((await issueAuthority("any", alwaysValid)).cert);
  expect([validFrom, validTo].map((date) => new Date(date).getUTCFullYear())).toEqual([1970, 9999]);
});

test("a pair counts only if both halves parse and belong together", () => {
  expect(pairFrom(leaf.cert, leaf.key)).toEqual(leaf);
  expect([pairFrom(leaf.cert, old.key), pairFrom("junk", leaf.key), pairFrom(leaf.cert, "")]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});
