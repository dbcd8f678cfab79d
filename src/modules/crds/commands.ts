/** What the command line uses of this module. */
export { Crd, crdIn } from "./api/crd.ts";
export { diffCrd } from "./diff/diff.ts";
export type { Capabilities } from "./helm/capabilities.ts";
