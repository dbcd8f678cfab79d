type Span = readonly [start: number, end: number];

const passwordWord = "(?:password|passwd|pwd)";
const secretWord = String.raw`(?:${passwordWord}|secret|token|api[_-]?key)[\w-]{0,20}`;
const value = String.raw`(\\?"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|\{[^}]*\}?|\S+)`;

/** In each, the one group is the secret and ends the match. */
const labelledSecrets = [
  // password=value, "password": "value" and Password={value}.
  new RegExp(String.raw`${secretWord}\\?["']? {0,8}(?:=>|=|:(?= ?\\?["'])) {0,8}${value}`, "gi"),
  new RegExp(`${passwordWord}: {0,8}${value}`, "gi"),
  /--?(?:password|token) {1,8}(\S+)/gi,
  /\b(?:Bearer|Basic) {1,8}([\w.~+/=-]{8,})/g,
];

/** Hides credentials in the forms that database tools print. It cannot recognise a bare secret. */
export function redact(text: string): string {
  // Every rule reads the original, because one rule's mask could swallow the label that another goes by.
  const spans = [...text.matchAll(/\S+/g)].flatMap(({ 0: word, index }) => userInfo(word, index));
  for (const pattern of labelledSecrets) {
    for (const { 0: whole, 1: secret = "", index } of text.matchAll(pattern)) {
      spans.push([index + whole.length - secret.length, index + whole.length]);
    }
  }
  let [masked, hiddenTo] = ["", -1];
  for (const [start, end] of spans.sort(([left], [right]) => left - right)) {
    if (start > hiddenTo) masked += `${text.slice(Math.max(0, hiddenTo), start)}***`;
    hiddenTo = Math.max(hiddenTo, end);
  }
  return masked + text.slice(Math.max(0, hiddenTo));
}

/**
 * scheme://user:password@host, MySQL's user:password@tcp(host) and Oracle's user/password@host. An unescaped password
 * may hold "@", "/" or quotes, so the span runs to the last "@" that starts no image digest. Finding that end first
 * keeps the work linear.
 */
function userInfo(word: string, offset: number): Span[] {
  const end = [...word.matchAll(/@(?!sha\d+:)/g)].at(-1)?.index;
  if (end === undefined) return [];
  const head = word.slice(0, end);
  const scheme = head.indexOf("://");
  const starts = scheme < 0 ? [] : [scheme + "://".length];
  const mayBeDsn = (scheme < 0 || word.indexOf("@") < scheme) && /[\w([/]/.test(word.charAt(end + 1));
  const user = mayBeDsn ? (/(?<=^|["'`=(])[^"'`=(:@]+:/.exec(head) ?? /^\w+\/(?=[^/]+$)/.exec(head)) : null;
  if (user !== null) starts.push(user.index);
  return starts.length === 0 ? [] : [[offset + Math.min(...starts), offset + end]];
}
