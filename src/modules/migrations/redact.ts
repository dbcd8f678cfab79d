const mask = "***";
const secretWord = String.raw`[\w.-]{0,40}(?:password|passwd|pwd|secret|token|api[_-]?key)[\w-]{0,20}`;

const rules: readonly (readonly [RegExp, string])[] = [
  // scheme://user:password@host. An unescaped password may hold "@", "/" or quotes, so this runs to the last "@".
  [/(:\/\/)\S*@/g, `$1${mask}@`],
  // user:password@tcp(host) and user:password@host, as MySQL's and Oracle's drivers write them.
  [/(^|[\s"'`=(])(?![^\s@]*:\/\/)[^\s"'`=(:@]+:\S*@(?!sha\d+:)(?=[\w([/])/g, `$1${mask}@`],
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
  return rules.reduce((masked, [pattern, replacement]) => masked.replace(pattern, replacement), text);
}
