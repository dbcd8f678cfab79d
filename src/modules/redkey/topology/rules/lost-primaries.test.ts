import { describe } from "vitest";
import { blank, check, of, unreachable } from "../observed.test-support.ts";

describe("a lost owner", () => {
  const lost = (line = {}) => ({
    9: { slots: [[8192, 16383]], flags: ["master", "fail?"], isConnected: false, ...line },
  });
  const survivor = (slots, line?) => ({ slots, sees: lost(line) });
  const orphan = (copy, offset = 0, line?) =>
    of(9, {
      sees: lost(line),
      node: { keys: copy === "none" ? 0 : 1, replication: { isSynced: false, copy, offset } },
    });
  const unflagged = { flags: ["master"] };
  const stopped = { isNew: true, pod: { node: undefined, isRunning: false } };
  const [one, two] = [survivor("0-8191"), [survivor("0-99"), survivor("100-8191")]];

  describe("in memory", () =>
    check(
      [
        [
          "is replaced by its freshest replica",
          "2x0",
          [one, orphan("followed", 1), orphan("followed", 2)],
          "2 takes over from n9",
        ],
        [
          "is taken over without the slots that it had already moved",
          "2x0",
          [survivor("0-8200", { epoch: -1 }), orphan("followed", 0, { epoch: -1 })],
          "1 takes over from n9 but for 8192-8200",
        ],
        ["keeps slots of an older epoch", "2x0", [survivor("0-8200"), orphan("followed")], "1 takes over from n9"],
        ["is taken over while its pod is down", "2x0", [one, orphan("followed"), stopped], "1 takes over from n9"],
        [
          "is not taken over while a running pod is unreachable",
          "2x0",
          [one, orphan("followed"), { ...blank, ...unreachable }],
          "wait NodesUnreachable",
        ],
        ["is not taken over while the others can vote", "3x0", [...two, orphan("followed")], "wait SlotOwnerLost"],
        ["must be flagged first", "2x0", [survivor("0-8191", unflagged), orphan("followed")], "wait SlotOwnerLost"],
        [
          "is taken over at once if an empty server has its address",
          "3x0",
          [
            survivor("0-8191", { ...unflagged, ip: "ip-2" }),
            orphan("followed", 0, { ...unflagged, ip: "ip-2" }),
            blank,
          ],
          "1 takes over from n9",
        ],
        [
          "is then taken over even while another pod is unreachable",
          "3x0",
          [
            survivor("0-8191", { ip: "ip-2" }),
            orphan("followed", 0, { ip: "ip-2" }),
            blank,
            { ...blank, ...unreachable },
          ],
          "1 takes over from n9",
        ],
        ["with no replica it is forgotten", "2x0", two, "0,1 forget n9"],
        [
          "is not forgotten while a server is connected to it",
          "1x0",
          [survivor("0-8191", { ...unflagged, isConnected: true })],
          "wait SlotOwnerLost",
        ],
      ],
      { isEphemeral: true, unchangedMs: 2000 },
    ));

  describe("on a volume", () => {
    check(
      [
        ["is never forgotten", "2x0", two, "wait SlotOwnerLost"],
        ["is not replaced by an empty replica", "2x0", [one, orphan("none")], "wait SlotOwnerLost"],
        ["is replaced when an election has not come", "3x0", [...two, orphan("doubtful")], "2 takes over from n9"],
        ["is given time to return", "2x0", [one, orphan("followed"), stopped], "wait NodesUnreachable"],
      ],
      { unchangedMs: 10_000 },
    );
    check(
      [
        ["is taken over after 30 s", "2x0", [one, orphan("followed"), stopped], "1 takes over from n9"],
        ["is awaited if its replica restarted", "2x0", [one, orphan("doubtful"), stopped], "wait NodesUnreachable"],
      ],
      { unchangedMs: 30_000 },
    );
  });
});
