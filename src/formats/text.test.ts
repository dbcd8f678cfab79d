import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../test/support/common/fuzzing.ts";
import { decodeText, escapeControls, headBytes, messageOf, nearest, tailBytes } from "./text.ts";

test("control and direction characters are spelled out, and newlines kept", () => {
  expect(escapeControls("é\u001b[2J\r\n\u009b\u202e")).toBe("é\\u001b[2J\\u000d\n\\u009b\\u202e");
});

test("a cut is marked, and text that fits is unchanged", () => {
  expect([headBytes("abcdefg", 6), tailBytes("abcdefg", 6)]).toEqual(["abc...", "...efg"]);
  expect([headBytes("abcdef", 6), tailBytes("abcdef", 6)]).toEqual(["abcdef", "abcdef"]);
});

test("a cut never exceeds its bytes or splits a character", () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom("a", "é", "語", "😀") }), fc.nat(30), (text, max) => {
      const [head, tail] = [headBytes(text, max), tailBytes(text, max)];
      expect(Math.max(Buffer.byteLength(head), Buffer.byteLength(tail))).toBeLessThanOrEqual(max);
      expect(text.startsWith(head.replace("...", "")) && text.endsWith(tail.replace("...", ""))).toBe(true);
    }),
    fuzzing(),
  );
});

test.each([
  ["UTF-8", Buffer.from("é😀")],
  ["UTF-8 with a mark", Buffer.from("\ufeffé😀")],
  ["UTF-16LE", Buffer.from("\ufeffé😀", "utf16le")],
  ["UTF-16BE", Buffer.from("\ufeffé😀", "utf16le").swap16()],
])("%s is decoded", (_, bytes) => {
  expect(decodeText(bytes, "a.yaml")).toBe("é😀");
});

test.each([
  ["comand", "command"],
  ["IMAGE", "image"],
  ["volumes", undefined],
])("only a close word is suggested for %s", (word, meant) => {
  expect(nearest(word, ["commands", "command", "image"])).toBe(meant);
});

test("an AggregateError without a message gives the messages of its errors", () => {
  expect(messageOf(new AggregateError([new Error("one"), "two"]))).toBe("one; two");
});
