import fc from "fast-check";
import { expect, test } from "vitest";
import { literalCredentialsOf, maskSecrets, secretsUsedBy } from "./mask-secrets.ts";

test.each([
  ["a bare value", "plum-4711", "got plum-4711.", "got ***."],
  ["a value that was saved with a newline", "plum-4711\n", "got plum-4711.", "got ***."],
  ["its base64", "plum-4711", "got cGx1bS00NzEx", "got ***"],
  ["its form in a URL", "plum tree&1", "got plum%20tree%261", "got ***"],
  ["its form in JSON", 'plum"tree', 'got "plum\\"tree"', 'got "***"'],
  ["the password of a URL", "postgres://app:plum%21x@db/shop", "got plum!x", "got ***"],
  ["one line of a file", "first line\nsecond line", "got second line", "got ***"],
  ["one setting of a file", "user = app\nphrase = 'plum tree'", "got plum tree", "got ***"],
  ["a value with a colour code in it", "plum-4711", "got plum\u001b[1m-4711", "got ***"],
  ["a short value only as a word", "42", "42 of 1423", "*** of 1423"],
  ["nothing for an empty value", "", "all is well", "all is well"],
  ["a ServiceAccount's token", "other", "got eyJhbGciOiJSUzI1.eyJzdWIiOiJhIn0.c2ln", "got ***"],
  ["a labelled password from no Secret", "other", "password=plum", "password=***"],
])("it masks %s", (_what, value, output, masked) => {
  expect(maskSecrets(output, [value])).toBe(masked);
});

test("no value survives, however the values overlap", () => {
  const word = (minLength) => fc.string({ unit: fc.constantFrom("a", "b", "-"), minLength, maxLength: 8 });
  fc.assert(
    fc.property(fc.array(fc.tuple(word(4), word(0)), { minLength: 1 }), (pairs) => {
      const values = pairs.map(([value]) => value);
      const masked = maskSecrets(pairs.flat().join(""), values);
      expect(values.filter((value) => masked.includes(value))).toEqual([]);
    }),
  );
});

test("a pod uses the Secrets of its variables and volumes, and one is optional only if every use is", () => {
  const spec = {
    initContainers: [{ envFrom: [{ secretRef: { name: "init", optional: true } }] }],
    containers: [{ env: [{ name: "A", valueFrom: { secretKeyRef: { name: "both" } } }] }],
    volumes: [
      { secret: { secretName: "both", optional: true } },
      { projected: { sources: [{ secret: { name: "projected" } }, { configMap: { name: "plain" } }] } },
    ],
  };
  expect(Object.fromEntries(secretsUsedBy(spec).map(({ name, isOptional }) => [name, isOptional]))).toEqual({
    init: true,
    both: false,
    projected: false,
  });
});

test("a literal variable counts as a credential by its name", () => {
  const env = Object.entries({ DB_PASSWORD: "plum", API_KEY: "pear", MODE: "fast" }).map(([name, value]) => ({
    name,
    value,
  }));
  expect(literalCredentialsOf({ containers: [{ env }] })).toEqual(["plum", "pear"]);
});
