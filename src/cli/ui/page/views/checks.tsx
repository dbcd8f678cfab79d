/** The checks of `keelson doctor`. */
import type { VNode } from "preact";
import type { Checks } from "../../api/snapshot.ts";
import { Advice } from "../common/advice.tsx";
import { Badge } from "../common/badge.tsx";
import { counted } from "../common/format.ts";
import { Card, Table } from "../common/layout.tsx";
import { Content, FreshnessLabel } from "../common/live.tsx";
import { useFeed } from "../common/use-feed.ts";

const worstFirst = ["fail", "warn", "skip", "ok"] as const;
const labels = { fail: "Failed", warn: "Warning", skip: "Not checked", ok: "Passed" };

function sorted(checks: Checks): Checks {
  return worstFirst.flatMap((result) => checks.filter((one) => one.result === result));
}

function CheckList({ checks }: { readonly checks: Checks }): VNode {
  return (
    <ul class="rows">
      {checks.map(({ check, result, message, fix }) => (
        <li key={check + message}>
          <p class="line">
            <Badge word={result} label={labels[result]} />
            <strong>{check}</strong>
          </p>
          <p class="message">{message}</p>
          <Advice text={fix} />
        </li>
      ))}
    </ul>
  );
}

export function ChecksView({ data }: { readonly data: Checks }): VNode {
  return (
    <Card title="Checks" aside={counted(data.length, "check")}>
      <Table headings={["Result", "Check", "Finding"]}>
        {sorted(data).map(({ check, result, message, fix }) => (
          <tr key={check + message}>
            <td>
              <Badge word={result} label={labels[result]} />
            </td>
            <td class="name">{check}</td>
            <td class="wide">
              <p class="message">{message}</p>
              <Advice text={fix} />
            </td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}

function UnpassedChecks({ data }: { readonly data: Checks }): VNode {
  const unpassed = sorted(data).filter(({ result }) => result !== "ok");
  return (
    <div>
      <p class="padded line">
        <Badge word={unpassed[0]?.result ?? "ok"} label={`${data.length - unpassed.length} of ${data.length} passed`} />
        <a href="/doctor">See all</a>
      </p>
      <CheckList checks={unpassed} />
    </div>
  );
}

/** For the overview. It has a feed of its own, because the checks are too costly to repeat at every change. */
export function ChecksCard(): VNode {
  const feed = useFeed<Checks>("/doctor");
  return (
    <Card title="Doctor" aside={<FreshnessLabel feed={feed} />}>
      {feed.freshness.is === "failed" && <p class="padded message">{feed.freshness.message}</p>}
      <Content feed={feed} view={UnpassedChecks} />
    </Card>
  );
}
