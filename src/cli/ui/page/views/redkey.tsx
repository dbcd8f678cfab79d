/** A Redkey: its health, its shards, its revisions and its backups. */
import type { VNode } from "preact";
import type { RedkeyDetail } from "../../../../modules/redkey/commands.ts";
import { Badge } from "../common/badge.tsx";
import { byteSize, counted, spaced } from "../common/format.ts";
import { Card, Listed, Notice, Summary } from "../common/layout.tsx";
import { Paged } from "../common/paged.tsx";
import { Ago } from "../common/time.tsx";
import { Placement, Servers, SlotMap } from "./redkey-shards.tsx";

export function RedkeyView({ data }: { readonly data: RedkeyDetail }): VNode {
  const { phase, status: operation, substatus, restore, tls, lastBackup, lastLoss } = data.status ?? {};
  const facts = {
    Mode: data.mode,
    Phase: phase,
    Operation: [operation !== phase && operation, substatus?.status]
      .flatMap((one) => (one ? spaced(one) : []))
      .join(", "),
    Servers: String(data.shards.flatMap(({ servers }) => servers).length),
    Restore: restore && `${restore.from}: ${restore.phase}, ${restore.keys ?? 0} of ${restore.totalKeys ?? "?"} keys`,
    "Certificate valid until": tls && new Date(tls.notAfter).toLocaleString(),
    "Last backup": lastBackup && <Ago time={lastBackup.time} />,
  };
  return (
    <>
      <Summary health={data.health} facts={facts} />
      {lastLoss && (
        <Notice tone="bad" title="Keys were lost">
          <Ago time={lastLoss.time} />: {lastLoss.message}
        </Notice>
      )}
      {data.problems
        .filter(({ message }) => message !== data.health.message)
        .map(({ type, status, message }) => (
          <Notice key={type} tone="warn" title={`${type} is ${status}.`}>
            {message}
          </Notice>
        ))}
      {data.hasSlots && <SlotMap data={data} />}
      <Placement data={data} />
      <Servers data={data} />
      <div class="columns even">
        <Revisions data={data} />
        <Backups data={data} />
      </div>
    </>
  );
}

function Revisions({ data }: { readonly data: RedkeyDetail }): VNode {
  return (
    <Card title="Revisions">
      <Listed read={data.revisions} empty="There is no revision yet.">
        {(revisions) => (
          <ul class="rows">
            {revisions.map(({ sequence, phase, createdAt, primaries, replicasPerPrimary, image, changed }) => (
              <li key={sequence}>
                <p class="line">
                  <strong>Revision {sequence}</strong>
                  <Badge word={phase} />
                  <span class="grows" />
                  <span class="muted">
                    <Ago time={createdAt} />
                  </span>
                </p>
                <p class="muted message">
                  {primaries} {primaries === 1 ? "primary" : "primaries"}, {counted(replicasPerPrimary, "replica")} each
                  {image && ` · ${image}`}
                </p>
                {Boolean(changed?.length) && <p class="message">Changes {changed?.join(", ")}</p>}
              </li>
            ))}
          </ul>
        )}
      </Listed>
    </Card>
  );
}

function Backups({ data }: { readonly data: RedkeyDetail }): VNode {
  return (
    <Card title="Backups">
      <Listed read={data.backups} empty="There are no backups.">
        {(backups) => (
          <Paged items={backups} size={10} parameter="backups">
            {(page) => (
              <ul class="rows">
                {page.map(({ name, phase, startedAt, keys, bytes, s3, path, message }) => (
                  <li key={name}>
                    <p class="line">
                      <span class="name">{name}</span>
                      <Badge word={phase} />
                      <span class="grows" />
                      <span class="muted">{startedAt && <Ago time={startedAt} />}</span>
                    </p>
                    <p class="muted message">
                      {[
                        keys !== undefined && counted(Number(keys), "key"),
                        bytes !== undefined && byteSize(Number(bytes)),
                        s3 && path && `s3://${s3.bucket}/${path}`,
                      ]
                        .filter(Boolean)
                        .join(" · ")}
                    </p>
                    {phase !== "Complete" && <p class="message">{message}</p>}
                  </li>
                ))}
              </ul>
            )}
          </Paged>
        )}
      </Listed>
    </Card>
  );
}
