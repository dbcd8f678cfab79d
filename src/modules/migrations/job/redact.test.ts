import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../test/support/common/fuzzing.ts";
import { redact } from "./redact.ts";

const digest = `sha256:${"ab".repeat(32)}`;

test.each([
  ["dial postgres://app:hunter2@db:5432/app failed", "dial postgres://***@db:5432/app failed"],
  ['uri:"redis://:p@ss/w"rd@cache"', 'uri:"redis://***@cache"'],
  ["open app:hunter2@tcp(db:3306)/app", "open ***@tcp(db:3306)/app"],
  ["dsn=app:hunter2@db,redis://u:p@cache", "dsn=***@cache"],
  ["host=db password=hunter2 sslmode=off", "host=db password=*** sslmode=off"],
  ["password='two words' user=app", "password=*** user=app"],
  ["jdbc:postgresql://db/app?token=hunter2", "jdbc:postgresql://db/app?token=***"],
  ["jdbc:postgresql://db/app?user=app&password=P@ssw0rd", "jdbc:postgresql://***"],
  ["password: hunter2", "password: ***"],
  ["password  = hunter2", "password  = ***"],
  ["connect scott/tiger@db:1521/x", "connect ***@db:1521/x"],
  ["PGPASSWORD=hunter2", "PGPASSWORD=***"],
  ["Pwd={a;b c};Server=db", "Pwd=***;Server=db"],
  ['{"password": "a\\"b", "user": "app"}', '{"password": ***, "user": "app"}'],
  ["migrate --password hunter2 up", "migrate --password *** up"],
  ["Authorization: Bearer abc.def.ghi", "Authorization: Bearer ***"],
])("the credential in %s is masked", (text, masked) => {
  expect(redact(text)).toBe(masked);
});

test.each([
  `pull registry.test:5000/app:1@${digest}`,
  `docker-pullable://registry.test/app@${digest}`,
  "postgres://db:5432/app refused; write to ops@example.test",
  'password authentication failed for user "app"',
])("%s is left alone", (text) => {
  expect(redact(text)).toBe(text);
});

test("a password of any printable characters vanishes from a URL and from a DSN", () => {
  // A DSN whose password holds "://" cannot be told from a URL.
  const printable = fc.stringMatching(/^[!-~]{0,20}$/).filter((text) => !text.includes("://"));
  fc.assert(
    fc.property(printable, (middle) => {
      const password = `hunter${middle}hunter`;
      expect(redact(`mysql://app:${password}@db/app app:${password}@tcp(db)/app`)).not.toContain("hunter");
    }),
    fuzzing(),
  );
});

// At the larger size, work that grew with the square of the length would outlast the test.
test.each(["://", "=a:", "a", "@", "(", "pwd", "token ", "\\", "@sha1"])("a run of %j hides nothing", (unit) => {
  for (const bytes of [4096, 2 ** 20]) {
    const masked = redact(`${unit.repeat(bytes / unit.length)}\n. password=hunter2`);
    expect(masked.slice(-14)).toBe(". password=***");
  }
});
