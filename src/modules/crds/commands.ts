/** What the command line uses of this module. */
export { Crd, crdIn } from "./crd.ts";
export { diffCrd } from "./diff/diff.ts";
export type { Capabilities } from "./release/capabilities.ts";
