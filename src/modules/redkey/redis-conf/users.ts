/** ACL users, as lines of a config file and as the arguments of ACL SETUSER. */

import { confLinesOf, quoted } from "./syntax.ts";

export interface AclUser {
  readonly name: string;
  readonly rules: string;
  /** The SHA-256 of each password that it accepts, in hex. The newest is first. */
  readonly hashes: readonly string[];
}

const aboutPasswords = /^([<>#!]|(nopass|resetpass|reset)$)/i;

export function ruleWords(rules: string): string[] {
  return rules.split(/\s+/).filter((word) => word !== "");
}

export function aclWords({ rules, hashes }: AclUser): string[] {
  return ["on", ...hashes.map((hash) => `#${hash}`), ...ruleWords(rules)];
}

export function usersConf(users: readonly AclUser[]): string {
  const line = (user: AclUser): string =>
    [user.name, ...aclWords(user)].map((word) => quoted(Buffer.from(word))).join(" ");
  return users.map((user) => `user ${line(user)}\n`).join("");
}

/** The users that `user` lines declare. */
export function usersInConf(conf: string): string[] {
  return confLinesOf(conf).flatMap(({ words = [] }) => (words[0] === "user" ? words.slice(1, 2) : []));
}

/** What is wrong with a user, as far as that can be told without a server. It quotes no rule, as one may be a password. */
export function userProblem({ name, rules }: Omit<AclUser, "hashes">, conf: string): string | undefined {
  if (name === "default") return "is the user of Keelson and the replicas; set auth.secret instead";
  // A server does not start with two declarations of one user.
  if (usersInConf(conf).includes(name))
    return "is also declared in config; remove that line first, or use another name";
  if (/[\0]/.test(rules)) return "has a NUL character in its rules";
  if (ruleWords(rules).some((word) => aboutPasswords.test(word)))
    return "has a rule that sets or resets passwords, which come only from passwordSecret";
  return undefined;
}
