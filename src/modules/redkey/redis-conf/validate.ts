import { announcesAddresses, isSharded } from "../api/features.ts";
import { clientPort, gossipPort } from "../api/names.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { confLinesOf } from "./syntax.ts";

type SpecFields = Pick<RevisionSpec, "mode" | "auth" | "tls" | "externalAccess"> &
  Partial<Pick<RevisionSpec, "primaries" | "replicasPerPrimary">>;

const neededCommands = ["acl", "auth", "cluster", "command", "config", "dbsize", "info", "migrate", "ping"];
/** What Keelson sets for a field of the spec. */
const setForTls = /^(port|tls-(port|cluster|replication|auth-clients|(client-)?(cert|key)-file|ca-cert-(file|dir)))$/;
const setForAddresses = /^cluster-(announce-(?!human)|preferred-endpoint-type)/;
const setForReplication =
  /^((replica|slave)(of|-read-only|-announce-(ip|port))|min-(replicas|slaves)-max-lag|repl-ping-(replica|slave)-period)$/;
const everyAddress = /^-?(\*|0\.0\.0\.0|::\*?)$/;

/**
 * Describes the first line of a user's `config` that is invalid or would break the operator. It quotes no value, since
 * one may be a password. With `spec`, it also rejects lines that contradict the mode, size or auth.
 */
export function configProblem(text: string, spec?: SpecFields): string | undefined {
  const nul = text.indexOf("\0");
  if (nul >= 0) return `line ${text.slice(0, nul).split("\n").length} holds a NUL character; remove it`;
  for (const { number, words } of confLinesOf(text)) {
    if (words === undefined) return `line ${number} has unbalanced quotes, or no space after a closing one`;
    const [name = "", ...values] = words;
    if (values.length === 0) return `line ${number} has a directive but no value; write "" for an empty one`;
    const problem = (spec && conflictWith(name, spec)) ?? problemWith(name, values, spec);
    if (problem !== undefined) return `line ${number}: ${name} ${problem}`;
  }
  return undefined;
}

function conflictWith(name: string, spec: SpecFields): string | undefined {
  const field =
    (spec.tls && setForTls.test(name) && "tls") ||
    (announcesAddresses(spec) && setForAddresses.test(name) && (spec.externalAccess ? "externalAccess" : "tls")) ||
    (spec.mode === "replication" && setForReplication.test(name) && "mode: replication");
  return field ? `is set by Keelson for ${field}; remove it` : undefined;
}

function problemWith(name: string, values: readonly string[], spec: SpecFields | undefined): string | undefined {
  const value = values[0]?.toLowerCase() ?? "";
  const unless = (isFine: boolean, problem: string): string | undefined => (isFine ? undefined : problem);
  const isStandalone = spec !== undefined && !isSharded(spec);
  switch (name) {
    case "requirepass":
    case "masterauth":
    case "primaryauth":
      return "would put a password in a ConfigMap, and one that the operator does not use; set auth.secret instead";
    case "tls-key-file-pass":
    case "tls-client-key-file-pass":
      return "would put a password in a ConfigMap; use a key that has none";
    case "appendonly":
      return unless(value === "yes" || value === "no", "must be yes or no");
    case "aclfile":
    case "masteruser":
    case "primaryuser":
      return "would bypass the password that the operator manages; remove it";
    case "user":
      if (values[0] === "default") return "must not redefine the account that the operator uses; set auth.secret";
      return unless(
        !values.slice(1).some((rule) => /^[<>]/.test(rule)),
        "would put a password in a ConfigMap; give its SHA-256 in hex after a # instead",
      );
    case "port":
      return unless(value === `${clientPort}`, `must stay ${clientPort}, where the operator and the probes connect`);
    case "cluster-announce-port":
      return unless(["0", `${clientPort}`].includes(value), `must stay ${clientPort}, where nodes reach each other`);
    case "cluster-port":
    case "cluster-announce-bus-port":
      return unless(["0", `${gossipPort}`].includes(value), `must stay ${gossipPort}, where nodes reach each other`);
    case "cluster-announce-ip":
      return unless(value === "", "would give every node the same address; remove it");
    // Clients are sent to these, and Valkey shows the last two in CLUSTER NODES in place of a pod's address.
    case "cluster-announce-hostname":
    case "cluster-announce-client-ipv4":
    case "cluster-announce-client-ipv6":
      return unless(
        value === "" || ((spec?.primaries ?? 0) <= 1 && !spec?.replicasPerPrimary),
        "would give every node the same address; remove it",
      );
    case "bind":
      return unless(
        values.flatMap((list) => list.split(" ")).some((address) => everyAddress.test(address)),
        "must include *, since a pod's address is not known beforehand",
      );
    case "daemonize":
      return unless(value === "no", "would end the container as soon as it starts; remove it");
    case "tls-cluster":
    case "tls-replication":
      return unless(value === "no", "would cut the servers off from each other; remove it, and set tls");
    case "rename-command":
      return unless(!neededCommands.includes(value), `must leave alone ${neededCommands.join(", ").toUpperCase()}`);
    case "protected-mode":
      return unless(
        spec === undefined || value === "no" || Boolean(spec.auth?.secret),
        "refuses the operator while there is no password; set auth.secret or remove it",
      );
    case "cluster-enabled":
      return unless(spec === undefined || value === (isStandalone ? "no" : "yes"), "contradicts mode; remove it");
    case "replicaof":
    case "slaveof":
      return unless(spec === undefined || isStandalone, "cannot be used in a cluster; set replicasPerPrimary instead");
    default:
      return undefined;
  }
}
