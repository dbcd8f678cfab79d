/** DER and PEM for what neither Node nor `@peculiar/x509` can do: DSA keys in Sprig's form, and long lists of hosts. */
import type { Bytes } from "../../core/bytes.ts";

export const tags = { integer: 2, sequence: 0x30, dnsName: 0x82, ipAddress: 0x87 } as const;

export function element(tag: number, ...contents: readonly Uint8Array[]): Buffer {
  const body = Buffer.concat(contents);
  const length: number[] = [];
  for (let rest = body.length; rest > 0; rest >>>= 8) length.unshift(rest & 0xff);
  const header = body.length < 0x80 ? [tag, body.length] : [tag, 0x80 | length.length, ...length];
  return Buffer.concat([Buffer.from(header), body]);
}

export function sequence(...contents: readonly Uint8Array[]): Buffer {
  return element(tags.sequence, ...contents);
}

function headerOf(der: Buffer): { readonly start: number; readonly end: number } {
  const first = der.readUInt8(1);
  if (first < 0x80) return { start: 2, end: 2 + first };
  const start = 2 + (first & 0x7f);
  return { start, end: start + der.readUIntBE(2, first & 0x7f) };
}

export function contentsOf(der: Buffer): Buffer {
  const { start, end } = headerOf(der);
  return der.subarray(start, end);
}

/** The elements inside one that OpenSSL has written or accepted. */
export function childrenOf(der: Buffer): Buffer[] {
  const children: Buffer[] = [];
  for (let rest = contentsOf(der); rest.length > 0; rest = rest.subarray(headerOf(rest).end)) {
    children.push(rest.subarray(0, headerOf(rest).end));
  }
  return children;
}

/** `descend(der, 0, 2)` is the third child of the first child. */
export function descend(der: Buffer, ...path: readonly number[]): Buffer {
  return path.reduce((parent, index) => childrenOf(parent)[index] ?? sequence(), der);
}

export function toPem(label: string, der: Buffer): Bytes {
  return `-----BEGIN ${label}-----\n${der.toString("base64").replace(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`;
}

/** The first block of a PEM text, with a line break at its end. */
export function firstPemBlock(text: Bytes): { readonly label: string; readonly pem: Bytes } | undefined {
  const begin = /^-----BEGIN ([A-Z\d ]{1,40})-----/m.exec(text);
  const label = begin?.[1];
  if (begin === null || label === undefined) return undefined;
  const footer = `-----END ${label}-----`;
  const end = text.indexOf(footer, begin.index);
  return end === -1 ? undefined : { label, pem: `${text.slice(begin.index, end)}${footer}\n` };
}
