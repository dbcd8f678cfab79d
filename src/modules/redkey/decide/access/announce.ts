/** Has each server of a cluster announce its address, live. */

import { announceVolume } from "../../api/names.ts";
import { coversHost } from "../../manifests/host-names.ts";
import { hasVolume } from "../../manifests/pod-spec.ts";
import { storedTlsIn } from "../../manifests/tls-secret.ts";
import type { Observed, ReachablePod } from "../../observe/observed.ts";
import { usesTls } from "../../redis/state/server-state.ts";
import { type Announcement, announcementOf } from "../common/addresses.ts";
import { type Finding, serverAction } from "../common/decision.ts";
import { noUpkeep, type Upkeep } from "../common/upkeep.ts";

const endpointType = "cluster-preferred-endpoint-type";
const hostname = "cluster-announce-hostname";

export function announceUpkeep(observed: Observed): Upkeep {
  const { reachable, isPaused, nowMs } = observed;
  const servers = reachable.filter((pod) => !pod.isTerminating && hasVolume(pod.object, announceVolume));
  if (servers.length === 0 || isPaused) return noUpkeep;
  const wanted = new Map(servers.map((pod) => [pod, announcementOf(pod.name, usesTls(pod.server), observed)]));
  const knowsEveryName = ({ node }: ReachablePod): boolean =>
    [...wanted].every(([other, { [hostname]: name }]) =>
      node?.members.every((member) => member.id !== other.node?.id || (member.hostname ?? "") === name),
    );
  const anyRedirectsByName = servers.some(({ server }) => server.config[endpointType] === "hostname");
  const actions = [...wanted].flatMap(([pod, announcement]) => {
    // A server that redirects by name gives "?" for a node that has none. So names come first, and go last.
    const isHeld = ([name, value]: [string, string]): boolean =>
      name === endpointType
        ? value === "hostname" && !knowsEveryName(pod)
        : announcement[hostname] === "" && anyRedirectsByName;
    const pairs = Object.entries(announcement).filter(
      (pair) => pod.server.config[pair[0] as keyof Announcement] !== pair[1] && !isHeld(pair),
    );
    return pairs.length > 0 ? [serverAction({ do: "announce", pod, pairs })] : [];
  });
  const findings = redirectFindings([...wanted.values()], observed);
  if (actions.length === 0 && servers.every(knowsEveryName)) return { actions, findings };
  const pending = { reason: "AnnouncingAddresses", message: "Waiting for the servers to learn each other's addresses" };
  return { actions, findings, pending, dueMs: nowMs + 250 };
}

/** Whether a client that verifies the host of each redirect can follow them all. */
function redirectFindings(announcements: readonly Announcement[], { redkey, objects }: Observed): Finding[] {
  const stored = storedTlsIn(objects.tlsSecret);
  if (!stored?.isOn) return [];
  const type = "RedirectsVerifiable";
  const uncovered = announcements.find((one) => one[endpointType] === "ip" || !coversHost(stored.names, one[hostname]));
  if (uncovered === undefined) return [{ type, holds: true, reason: "NamesCovered", message: "" }];
  const { name, namespace } = redkey.metadata;
  const lacking = uncovered[endpointType] === "ip" ? `*.${name}.${namespace}.svc` : uncovered[hostname];
  const message = `The certificate lacks ${lacking}, so clients must verify every server under the Service's name`;
  return [{ type, holds: false, reason: "NamesNotCovered", message }];
}
