// Written by `npm run generate`.
import type { NamedRules } from "./merge-rules.ts";

export const builtInKinds: Readonly<Record<string, Readonly<Record<string, string>>>> = {};

export const builtInTypes: NamedRules = {};
