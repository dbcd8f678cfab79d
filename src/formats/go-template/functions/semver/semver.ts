/** Sprig's `semver` and `semverCompare`. */
import type { Bytes } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { fault } from "../../core/fault.ts";
import { Integer, int, Opaque, type TemplateFunction, type Value } from "../../core/values.ts";
import { parseRange, satisfies } from "./range.ts";
import { compareVersions, formatVersion, parseVersion, type Version } from "./version.ts";

class VersionValue extends Opaque {
  readonly type: string;
  readonly version: Version;
  readonly #original: Bytes;

  constructor(original: Bytes, type = "*semver.Version") {
    super();
    this.type = type;
    this.version = parseVersion(original);
    this.#original = original;
  }

  override text(): Bytes {
    return formatVersion(this.version);
  }

  override marshal(): Value {
    return this.text();
  }

  override method(name: string): TemplateFunction | undefined {
    const { major, minor, patch, prerelease, metadata } = this.version;
    const release = { prerelease: "", metadata: "" };
    const getter = (get: () => Value): TemplateFunction => define([], get);
    const comparison = (result: (order: number) => Value): TemplateFunction =>
      define([param.opaque("*semver.Version", VersionValue)], ([other]) =>
        result(compareVersions(this.version, other.version)),
      );
    const methods: FunctionTable = {
      Major: getter(() => new Integer("uint64", major)),
      Minor: getter(() => new Integer("uint64", minor)),
      Patch: getter(() => new Integer("uint64", patch)),
      Prerelease: getter(() => prerelease),
      Metadata: getter(() => metadata),
      Original: getter(() => this.#original),
      IncMajor: getter(() => this.#with({ ...release, major: major + 1n, minor: 0n, patch: 0n })),
      IncMinor: getter(() => this.#with({ ...release, minor: minor + 1n, patch: 0n })),
      IncPatch: getter(() => this.#with({ ...release, patch: prerelease === "" ? patch + 1n : patch })),
      SetPrerelease: define([param.string], ([label]) => {
        if (label.includes("+")) throw fault`${label} is not a valid prerelease`;
        return this.#with({ prerelease: label });
      }),
      SetMetadata: define([param.string], ([label]) => this.#with({ metadata: label })),
      Compare: comparison(int),
      Equal: comparison((order) => order === 0),
      LessThan: comparison((order) => order < 0),
      GreaterThan: comparison((order) => order > 0),
    };
    return Object.hasOwn(methods, name) ? methods[name] : undefined;
  }

  #with(change: Partial<Version>): VersionValue {
    const prefix = this.#original.startsWith("v") ? "v" : "";
    return new VersionValue(prefix + formatVersion({ ...this.version, ...change }), "semver.Version");
  }
}

export const semverFunctions: FunctionTable = {
  semver: define([param.string], ([text]) => new VersionValue(text)),
  semverCompare: define([param.string, param.string], ([range, text]) =>
    satisfies(parseVersion(text), parseRange(range)),
  ),
};
