/** The pages. Each has the same path in the browser and, under `/api`, for its data. */
import { isDnsLabel, isDnsSubdomain } from "../../../formats/names.ts";

const fixedPages = ["overview", "doctor", "plan"] as const;
const namespacedPages = ["deployment", "statefulset", "redkey", "patch"] as const;

export type Route =
  | { readonly page: (typeof fixedPages)[number] }
  | { readonly page: "operator"; readonly name: string }
  | { readonly page: (typeof namespacedPages)[number]; readonly namespace: string; readonly name: string };

/** `undefined` unless the path is exactly that of a page, with names that Kubernetes allows. */
export function parseRoute(path: string): Route | undefined {
  if (path === "/") return { page: "overview" };
  const [root, word, ...names] = path.split("/");
  const [first = "", second = ""] = names;
  if (root !== "") return undefined;
  const fixed = fixedPages.find((page) => page === word);
  if (fixed !== undefined && names.length === 0) return { page: fixed };
  if (word === "operator" && names.length === 1 && isDnsSubdomain(first)) return { page: word, name: first };
  const page = namespacedPages.find((one) => one === word);
  const isValid = page !== undefined && names.length === 2 && isDnsLabel(first) && isDnsSubdomain(second);
  return isValid ? { page, namespace: first, name: second } : undefined;
}

/** The path of an object's page, if its kind has one. */
export function pathOf(object: { kind: string; namespace?: string | undefined; name: string }): string | undefined {
  const path = ["", object.kind.toLowerCase(), ...(object.namespace ? [object.namespace] : []), object.name].join("/");
  return parseRoute(path) && path;
}
