/** Finds the Secrets that a pod refers to, and hides their values in its output. */
import { stripVTControlCharacters } from "node:util";
import type { PodSpec } from "../../../kube/objects/kinds.ts";
import { containersOf } from "../api/workload.ts";
import { cleanOutput } from "./failure-message.ts";

export interface SecretUse {
  readonly name: string;
  readonly isOptional: boolean;
}

const credentialWord = /pass|pwd|secret|token|key|credential/i;
/** A shorter value is hidden only as a whole word. Hiding each "1" would wreck the log, and give the value away. */
const minEmbeddedLength = 4;
/** A ServiceAccount's token is mounted from no Secret. */
const webToken = /eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g;

export function secretsUsedBy(spec: PodSpec): SecretUse[] {
  const fromContainers = containersOf(spec).flatMap(({ env = [], envFrom = [] }) => [
    ...env.map(({ valueFrom }) => valueFrom?.secretKeyRef),
    ...envFrom.map(({ secretRef }) => secretRef),
  ]);
  const fromVolumes = (spec.volumes ?? []).flatMap(({ secret, projected }) => [
    secret && { name: secret.secretName, optional: secret.optional },
    ...(projected?.sources ?? []).map((source) => source.secret),
  ]);
  const uses = new Map<string, boolean>();
  for (const ref of [...fromContainers, ...fromVolumes])
    if (ref?.name) uses.set(ref.name, ref.optional === true && (uses.get(ref.name) ?? true));
  return [...uses].map(([name, isOptional]) => ({ name, isOptional }));
}

/** The literal values of variables whose names suggest a credential. A Patch may have copied one from a Secret. */
export function literalCredentialsOf(spec: PodSpec): string[] {
  return containersOf(spec).flatMap(({ env = [] }) =>
    env.flatMap(({ name, value }) => (value && credentialWord.test(name) ? [value] : [])),
  );
}

/** `output` without these values, their usual encodings and parts, or anything else that looks like a credential. */
export function maskSecrets(output: string, values: readonly string[]): string {
  const text = stripVTControlCharacters(output);
  // Every form is sought in the original, because one value may overlap another.
  const hidden = new Uint8Array(text.length);
  const isWordAt = (index: number): boolean => /\w/.test(text.charAt(index));
  for (const form of new Set(values.flatMap(formsOf))) {
    for (let start = text.indexOf(form); start >= 0; start = text.indexOf(form, start + 1)) {
      const end = start + form.length;
      if (form.length >= minEmbeddedLength || !(isWordAt(start - 1) || isWordAt(end))) hidden.fill(1, start, end);
    }
  }
  for (const { 0: token, index } of text.matchAll(webToken)) hidden.fill(1, index, index + token.length);
  let masked = "";
  for (let index = 0; index < text.length; index += 1)
    masked += !hidden[index] ? text.charAt(index) : hidden[index - 1] ? "" : "***";
  return cleanOutput(masked);
}

/** A tool may print one line of a file, one setting of it, or the password of a URL. */
function formsOf(value: string): string[] {
  const passwords = [...value.matchAll(/:([^\s:/][^\s]*)@/g)].map(([, password = ""]) => password);
  const settings = [...value.matchAll(/[=:][ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"',;&]+))/g)].map(
    ([, double, single, bare]) => double ?? single ?? bare ?? "",
  );
  const parts = [...value.split("\n"), ...settings].filter((part) => part.trim().length >= minEmbeddedLength);
  const texts = [value, ...passwords, ...passwords.map(percentDecoded), ...parts].map((text) => text.trim());
  return [value, ...texts]
    .flatMap((text) => [
      text,
      Buffer.from(text).toString("base64").replace(/=+$/, ""),
      encodeURIComponent(Buffer.from(text).toString()),
      JSON.stringify(text).slice(1, -1),
    ])
    .filter((form) => form.trim() !== "");
}

function percentDecoded(text: string): string {
  return new URLSearchParams(`text=${text.replace(/[+&]/g, encodeURIComponent)}`).get("text") ?? text;
}
