import { expect, test } from "vitest";
import { leavingCrds, matchesFor } from "./release-match.ts";

const crd = (name, source = `app/templates/${name}.yaml`) => ({
  kind: "CustomResourceDefinition",
  metadata: { name },
  source,
});
const map = (name) => ({ kind: "ConfigMap", metadata: { name }, source: "app/templates/map.yaml" });
const output = (objects, more = {}) => ({ chart: "app", objects, extent: "stream", ...more });
const installed = (name, manifest, more = {}) => ({
  release: { name, namespace: "shop" },
  ownedCrds: manifest.filter(({ kind }) => kind !== "ConfigMap").map(({ metadata }) => metadata.name),
  ...{ chart: "app", manifest, ...more },
});
const [one, two] = [installed("one", [crd("a.x.io"), map("one")]), installed("two", [crd("a.y.io"), map("two")])];
const umbrella = installed("all", [crd("a.x.io", "all/charts/app/templates/a.yaml")], { chart: "all" });
const inCrds = (name) => crd(name, "app/crds/a.yaml");

test.for([
  ["the Helm annotations of a template's CRD", output([crd("a.y.io")]), [one, two], ["two"]],
  ["those annotations under a new chart name", output([crd("a.x.io"), map("one")], { chart: "new" }), [one], ["one"]],
  [
    "those annotations, with uncertainty, for a chart that is split off",
    output([crd("a.x.io")], { chart: "crds" }),
    [one],
    ["one?"],
  ],
  ["nothing, for a subchart alone", output([crd("a.x.io")]), [umbrella], []],
  ["a CRD that moved to crds/", output([inCrds("a.x.io")]), [one, two], ["one"]],
  ["nothing, for another chart's copy in crds/", output([inCrds("a.x.io")], { chart: "other" }), [one], []],
  [
    "a CRD that the release's chart had in crds/",
    output([inCrds("a.z.io")]),
    [{ ...one, crdFiles: "name: a.z.io" }],
    ["one"],
  ],
  ["the API group of a new CRD", output([crd("b.x.io")]), [one, two], ["one"]],
  ["an object named after the release", output([crd("a.z.io"), map("two")]), [one, two], ["two"]],
  ["nothing, for an unrelated chart with the same chart name", output([crd("a.z.io")]), [one], []],
  ["the only release, when no name was given", output([map("release-name")]), [one], ["one"]],
  [
    "each of several, with uncertainty, when no name was given",
    output([map("release-name")]),
    [one, two],
    ["one?", "two?"],
  ],
  ["the only release, with uncertainty, when another name was given", output([map("three")]), [one], ["one?"]],
])("the release is found by %s", ([, rendered, all, expected]) => {
  const matches = matchesFor(rendered, all, false);
  expect(matches.map(({ installed, whyUncertain }) => `${installed.release.name}${whyUncertain ? "?" : ""}`)).toEqual(
    expected,
  );
});

const [a, b, sibling] = [crd("a"), crd("b"), crd("c", "app/templates/a.yaml")];

test.for([
  ["output with other objects", output([a, map("m")]), [a, b, map("m")], ["b"]],
  ["a chart of CRDs alone", output([a]), [a, b], ["b"]],
  ["a selection, only within its templates", output([a]), [a, b, sibling, map("m")], ["c"]],
  ["a single file, never", output([a], { extent: "files" }), [a, b, sibling], []],
  ["a single file of crds/, only for itself", output([inCrds("a")], { extent: "files" }), [a, b], ["a"]],
  ["what is known to be whole", output([a], { extent: "whole" }), [a, b, map("m")], ["b"]],
])("a CRD is missed from %s", ([, rendered, manifest, names]) => {
  expect(leavingCrds(rendered, installed("one", manifest)).leaving.map(({ name }) => name)).toEqual(names);
});
