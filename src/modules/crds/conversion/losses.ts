import type { JsonObject } from "../../../formats/json.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { changeAt } from "../api/change.ts";
import { type Crd, schemaOf, type Version } from "../api/crd.ts";
import type { Finding } from "../api/finding.ts";
import { each, ownField, pathText, type ValuePath } from "../api/path.ts";
import { mapValuesOf, schemaAt } from "../api/schema.ts";
import { gradeFindings, type ObjectEffect, objectEffectOf } from "../impact/grade.ts";

/** The values that conversions lose, as one finding for each field of a version. */
export class ConversionLosses {
  readonly #crd: string;
  readonly #findings = new Map<string, Finding>();
  readonly #effects: ObjectEffect[] = [];

  constructor({ metadata }: Crd) {
    this.#crd = metadata.name;
  }

  /** `paths` are in `object`, which was read as `version`. A field keeps the first `message` that it is given. */
  add(version: Version, object: JsonObject, paths: readonly ValuePath[], message: string): void {
    const { namespace, name } = (object as unknown as KubeObject).metadata;
    for (const path of paths) {
      const at = path.map((step, index) => {
        const parent = schemaAt(schemaOf(version), path.slice(0, index));
        return typeof step === "number" || (parent && mapValuesOf(parent) && !ownField(parent.properties, step))
          ? each
          : step;
      });
      const key = `${version.name} ${pathText(at)}`;
      const finding = this.#findings.get(key) ?? {
        ...changeAt(at, "conversion-lossy", message),
        crd: this.#crd,
        version: version.name,
      };
      this.#findings.set(key, finding);
      this.#effects.push(objectEffectOf({ finding, ref: { namespace, name }, path }, "pruned", {}));
    }
  }

  findings(): Finding[] {
    return gradeFindings(this.#crd, [], { effects: this.#effects, undecided: [], failures: new Map(), objectCount: 0 })
      .findings;
  }
}
