const mask = "***";
const secretWord = String.raw`[\w.-]{0,40}(?:password|passwd|pwd|secret|token|api[_-]?key)[\w-]{0,20}`;

const rules: readonly (readonly [RegExp, string])[] = [
  // password=value, "password": "value" and Password={value}.
  [
    new RegExp(
      String.raw`(${secretWord}\\?["']?\s?(?:=|:(?=\s?\\?["'])|=>)\s?)(?:\\?"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|\{[^}]*\}?|\S+)`,
      "gi",
    ),
    `$1${mask}`,
  ],
  [/(--?(?:password|token)\s+)\S+/gi, `$1${mask}`],
  [/\b(Bearer|Basic)\s+[\w.~+/=-]{8,}/g, `$1 ${mask}`],
];

/** Hides credentials in the forms that database tools print. It cannot recognise a bare secret. */
export function redact(text: string): string {
  const withoutUsers = text.replace(/\S+/g, maskUser);
  return rules.reduce((masked, [pattern, replacement]) => masked.replace(pattern, replacement), withoutUsers);
}

/**
 * scheme://user:password@host, and user:password@tcp(host) as MySQL's driver writes it. An unescaped password may hold
 * "@", "/" or quotes, so the mask runs to the last "@" that starts no image digest. Finding that end first keeps the
 * work linear.
 */
function maskUser(word: string): string {
  const end = [...word.matchAll(/@(?!sha\d+:)/g)].at(-1)?.index;
  if (end === undefined) return word;
  const head = word.slice(0, end);
  const scheme = head.indexOf("://");
  const starts = scheme < 0 ? [] : [scheme + "://".length];
  const mayBeDsn = (scheme < 0 || word.indexOf("@") < scheme) && /[\w([/]/.test(word.charAt(end + 1));
  const user = mayBeDsn ? /(?<=^|["'`=(])[^"'`=(:@]+:/.exec(head) : null;
  if (user !== null) starts.push(user.index);
  return starts.length === 0 ? word : word.slice(0, Math.min(...starts)) + mask + word.slice(end);
}
