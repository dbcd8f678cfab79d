import type { Bytes } from "../../core/bytes.ts";

const longestNativeNeedle = 32;

/**
 * An `indexOf` that takes linear time. The native one can take the product of both lengths, which for megabytes is
 * hours that no limit could interrupt; so a long needle is found by Knuth, Morris and Pratt's method.
 */
export function substringSearch(needle: Bytes): (haystack: Bytes, from: number) => number {
  if (needle.length <= longestNativeNeedle) return (haystack, from) => haystack.indexOf(needle, from);
  const borders = new Uint32Array(needle.length);
  const extend = (matched: number, byte: number): number => {
    let length = matched;
    while (length > 0 && needle.charCodeAt(length) !== byte) length = borders[length - 1] ?? 0;
    return needle.charCodeAt(length) === byte ? length + 1 : 0;
  };
  for (let end = 1; end < needle.length; end += 1) borders[end] = extend(borders[end - 1] ?? 0, needle.charCodeAt(end));
  return (haystack, from) => {
    for (let end = from, matched = 0; end < haystack.length; end += 1) {
      matched = extend(matched, haystack.charCodeAt(end));
      if (matched === needle.length) return end + 1 - matched;
    }
    return -1;
  };
}
