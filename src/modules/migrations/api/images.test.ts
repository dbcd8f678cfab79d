import { expect, test } from "vitest";
import { isSameImage } from "./images.ts";

test.each([
  ["app:1", "docker.io/library/app:1", true],
  ["app", "app:latest", true],
  ["app:1", "app:1@sha256:aa", true],
  ["app:1@sha256:aa", "app:2@sha256:aa", true],
  ["app:1@sha256:aa", "app:1@sha256:bb", false],
  ["app:1", "app@sha256:aa", false],
  ["host:5000/app", "host:5000/app:1", false],
  ["one/app:1", "other/app:1", false],
])("%s and %s are the same image: %s", (left, right, expected) => {
  expect(isSameImage(left, right)).toBe(expected);
});
