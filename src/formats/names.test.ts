import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../test/support/common/fuzzing.ts";
import { fitName, isDnsLabel, isDnsSubdomain, isLabelValue, isQualifiedName } from "./names.ts";

const long = (length: number) => "a".repeat(length);

test.each([
  ["DNS label", isDnsLabel, ["a", "0-a", long(63)], ["", "A", "-a", "a-", "a.b", "a\n", long(64)]],
  ["DNS subdomain", isDnsSubdomain, ["a.b-c", long(253)], ["", "a..b", ".a", "a-.b", "a_b", long(254)]],
  ["label value", isLabelValue, ["", "A_b.c-1", long(63)], ["_a", "a b", "a/b", long(64)]],
  ["qualified name", isQualifiedName, ["A", "a.io/B_c"], ["", "/a", "a/", "a/b/c", "A.io/b", `a/${long(64)}`]],
])("a %s is valid exactly when Kubernetes accepts it", (_, holds, good, bad) => {
  expect([...good, ...bad].filter(holds)).toEqual(good);
});

test("a name that fits is unchanged", () => {
  expect(fitName(long(63), 63)).toBe(long(63));
});

test("long names stay valid and distinct wherever they are cut", () => {
  fc.assert(
    fc.property(fc.stringMatching(/^([ab][.-]?){64}$/), (stem) => {
      const [one, two] = [fitName(`${stem}1`, 63), fitName(`${stem}2`, 63)];
      expect(one.length).toBeLessThanOrEqual(63);
      expect(isDnsSubdomain(one)).toBe(true);
      expect(one).not.toBe(two);
    }),
    fuzzing(),
  );
});
