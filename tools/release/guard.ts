/** What must hold of a working tree before it may be released. */
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";

import { compareVersions, parseVersion } from "../../src/formats/go-template/functions/semver/version.ts";
import { parseManifests } from "../../src/formats/yaml/manifests.ts";
import { type Crd, crdIn } from "../../src/modules/crds/api/crd.ts";
import { diffAll } from "../../src/modules/crds/diff/diff.ts";
import { run } from "../common/shell.ts";

export interface Candidate {
  /** A git working tree. */
  readonly root: string;
  /** What each generated file should hold. */
  readonly generated: Readonly<Record<string, string>>;
  /** The tag that is being released, if one is. */
  readonly tag?: string;
}

const shipped = [
  ...["src", "charts", "package.json", "package-lock.json", "Dockerfile", "LICENSE"],
  ...["build.ts", "bundle.ts", "sbom.ts", "image", "release"].map((path) => `tools/${path}`),
  ...[":!*.test.ts", ":!*.test-support.ts"],
];
const crdFolder = "charts/keelson-crds/files";

async function git(root: string, ...args: string[]): Promise<string[]> {
  return (await run("git", args, { cwd: root })).split("\n").filter(Boolean);
}

function compare(left: string, right: string): number {
  return compareVersions(parseVersion(left), parseVersion(right));
}

/** The highest tag `vX.Y.Z` in the history, other than `except`. */
export async function lastRelease(root: string, except?: string): Promise<string | undefined> {
  if ((await git(root, "rev-parse", "--is-shallow-repository"))[0] === "true")
    throw new Error("a shallow clone hides the last release; run git fetch --unshallow --tags");
  const tags = await git(root, "tag", "--merged", "HEAD");
  return tags
    .filter((tag) => /^v\d+\.\d+\.\d+(-[\w.-]+)?$/.test(tag) && tag !== except)
    .sort(compare)
    .at(-1);
}

/** One sentence for each thing that is wrong. */
export async function releaseProblems(candidate: Candidate): Promise<string[]> {
  const { root, generated, tag } = candidate;
  const read = (path: string): Promise<string> => readFile(join(root, path), "utf8");
  const { version } = JSON.parse(await read("package.json"));
  const all = (await versionsIn(candidate))
    .filter(([, found]) => found !== version)
    .map(([source, found]) => `${source} is ${found}, but package.json has version ${version}`);
  for (const [path, text] of Object.entries(generated))
    if ((await read(path).catch(() => undefined)) !== text) all.push(`${path} is stale; run npm run generate`);

  if (tag !== undefined && !/^FROM \S+@sha256:\w{64}$/m.test(await read("Dockerfile")))
    all.push("the Dockerfile's base is not pinned; append the @sha256 that crane digest prints");

  const last = await lastRelease(root, tag);
  if (last === undefined) return all;
  const changed = [
    ...(await git(root, "diff", "--name-only", last, "--", ...shipped)),
    ...(await git(root, "ls-files", "--others", "--exclude-standard", "--", ...shipped)),
  ];
  if ((changed.length > 0 || tag !== undefined) && compare(version, last) <= 0) {
    const what =
      changed.length > 0 ? `${changed.slice(0, 3).join(", ")} changed since ${last}` : `the last release is ${last}`;
    all.push(`${what}, but version ${version} is not higher`);
  }
  return [...all, ...(await breakingCrdChanges(root, last))];
}

async function versionsIn({ root, tag }: Candidate): Promise<[source: string, version: string][]> {
  const read = (path: string): Promise<string> => readFile(join(root, path), "utf8");
  const all: [string, string][] = [
    ["the version in package-lock.json", JSON.parse(await read("package-lock.json")).version],
  ];
  if (tag !== undefined) all.push(["the tag", tag.replace(/^v/, "")]);
  for (const chart of await readdir(join(root, "charts"))) {
    const { version, appVersion, dependencies = [] } = parse(await read(`charts/${chart}/Chart.yaml`));
    all.push([`the version of charts/${chart}`, version]);
    // That chart's app is OpenFGA itself.
    if (chart !== "openfga") all.push([`the appVersion of charts/${chart}`, appVersion]);
    for (const one of dependencies) all.push([`the dependency of charts/${chart} on ${one.name}`, one.version]);
  }
  return all;
}

async function breakingCrdChanges(root: string, last: string): Promise<string[]> {
  const crdsIn = async (paths: readonly string[], read: (path: string) => Promise<string>): Promise<Crd[]> => {
    const files = paths.filter((path) => path.endsWith(".yaml"));
    const all = files.map(async (path) =>
      parseManifests(await read(path), path).map(({ object }) => crdIn(object, path)),
    );
    return (await Promise.all(all)).flat();
  };
  const olds = await crdsIn(await git(root, "ls-tree", "-r", "--name-only", last, "--", crdFolder), (path) =>
    run("git", ["show", `${last}:${path}`], { cwd: root }),
  );
  const nexts = await crdsIn(await readdir(join(root, crdFolder), { recursive: true }), (path) =>
    readFile(join(root, crdFolder, path), "utf8"),
  );
  return (await diffAll(olds, nexts, false)).findings
    .filter(({ severity }) => severity === "loss" || severity === "error")
    .map(({ crd, rule, path, message }) => `since ${last}, ${crd} has ${rule}${path && ` at ${path}`}: ${message}`);
}
