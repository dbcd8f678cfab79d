import { expect, test } from "vitest";
import { ApiError } from "../../../kube/errors.ts";
import { rejectionIn } from "./kubernetes-writes.ts";

test("a policy that refuses the password's Secret is named, and what it quotes is not shown", () => {
  const message = 'admission webhook "policy.example.com" denied the request: hunter2 is too short';
  const { message: shown } = rejectionIn(new ApiError("create Secret shop/cache-auth", 403, { message }));
  expect(shown).toContain('admission webhook "policy.example.com" denied the request');
  expect(shown).not.toContain("hunter2");
});
