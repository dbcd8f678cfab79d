/** The rules that Kubernetes has for names and labels. */
import { hashText } from "./hash.ts";

const dnsLabel = /^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?$/;
const labelText = /^[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?$/;

/** The form of namespace and container names. */
export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && dnsLabel.test(text);
}

/** The form of most object names. */
export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split(".").every((part) => dnsLabel.test(part));
}

/** Kinds differ in the names that they allow; this is what all of them demand. */
export function isObjectName(text: string): boolean {
  return !["", ".", ".."].includes(text) && !/[/%]/.test(text) && text.length <= 1024;
}

/** The form of label and annotation keys. */
export function isQualifiedName(text: string): boolean {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  return name !== "" && isLabelValue(name) && (slash < 0 || isDnsSubdomain(text.slice(0, slash)));
}

export function isLabelValue(text: string): boolean {
  return text === "" || (text.length <= 63 && labelText.test(text));
}

/** `name` if it fits; otherwise its start and a hash of the whole, so that long names stay distinct. */
export function fitName(name: string, maxLength: number): string {
  if (name.length <= maxLength) return name;
  return `${name.slice(0, maxLength - 9).replace(/[.-]+$/, "")}-${hashText(name, 8)}`;
}
