/** Rewrites the argument forms of kubectl and of OpenFGA's chart into those that commander reads. */
export function normalised(args: readonly string[]): readonly string[] {
  return withDefaultCommand(withCommandFirst(args.flatMap(splitShortFlag)));
}

/** kubectl takes `-o=json`, where commander would take the equals sign for part of the value. */
function splitShortFlag(arg: string): string[] {
  return /^-[fno]=/.test(arg) ? [arg.slice(0, 2), arg.slice(3)] : [arg];
}

/** As with kubectl, the flags that choose a cluster may come before the command. */
function withCommandFirst(args: readonly string[]): readonly string[] {
  let start = 0;
  while (/^(-n|--(namespace|context|kubeconfig)(=.*)?)$/.test(args[start] ?? ""))
    start += args[start]?.includes("=") ? 1 : 2;
  return args[start] === undefined || args[start]?.startsWith("-")
    ? args
    : [...args.slice(start), ...args.slice(0, start)];
}

/** OpenFGA's chart starts its operator with flags and no command. */
export function withDefaultCommand(args: readonly string[]): readonly string[] {
  const [first = ""] = args;
  if (!first.startsWith("-") || ["-h", "--help", "-V", "--version"].includes(first)) return args;
  return args.some((arg) => /^--modules(=|$)/.test(arg)) ? ["run", ...args] : ["run", "--modules=migrations", ...args];
}
