/** A workload: its migrations, what they hold back, and the log of the current one. */
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { TimelineEntry, WorkloadDetail, WorkloadMigrations } from "../../../../modules/migrations/commands.ts";
import { Command } from "../common/advice.tsx";
import { Badge, toneOf } from "../common/badge.tsx";
import { counted, spaced } from "../common/format.ts";
import { Card, Empty, Listed, Notice, NotShown, ObjectName, Summary } from "../common/layout.tsx";
import { Paged } from "../common/paged.tsx";
import { Ago, roughDuration } from "../common/time.tsx";

export function WorkloadView({ data }: { readonly data: WorkloadDetail }): VNode {
  const { health, pods, migrations, namespace, waitsFor } = data;
  const migrated = migrations?.migrated;
  const facts = {
    "Wanted version": migrations?.wanted,
    "Migrated version": migrations && (migrated?.version ?? "None"),
    "Last success": migrated && <Ago time={migrated.at} />,
    "Ready pods": `${pods.ready} of ${pods.wanted}`,
    "Waits for": waitsFor.length > 0 && (
      <span class="line">
        {waitsFor.map((one) => (
          <ObjectName key={one.kind + one.name} object={{ ...one, namespace }} />
        ))}
      </span>
    ),
  };
  return (
    <>
      <Summary health={health} facts={facts} />
      {migrations?.advice.map((advice) => (
        <Notice key={advice} tone="warn" title="Advice:">
          {advice}
        </Notice>
      ))}
      <div class="columns">
        <div class="stack">
          {migrations && <Timeline timeline={migrations.timeline} />}
          {migrations && <Log log={migrations.log} />}
          {!migrations && (
            <Card title="Migrations">
              <Empty>It has no migration of its own.</Empty>
            </Card>
          )}
        </div>
        <div class="stack">
          <HeldPods data={data} />
          <Waiters data={data} />
        </div>
      </div>
    </>
  );
}

function Timeline({ timeline }: Pick<WorkloadMigrations, "timeline">): VNode {
  return (
    <Card title="Migrations">
      {typeof timeline === "string" ? (
        <Notice tone="bad" title="The history cannot be read.">
          {timeline}
        </Notice>
      ) : timeline.length === 0 ? (
        <Empty>No migration has run yet.</Empty>
      ) : (
        <Paged items={timeline} size={8} parameter="page">
          {(page) => (
            <ol class="timeline">
              {page.map((entry) => (
                <Run key={`${entry.start} ${entry.end} ${entry.outcome} ${entry.version}`} entry={entry} />
              ))}
            </ol>
          )}
        </Paged>
      )}
    </Card>
  );
}

function Run({ entry }: { readonly entry: TimelineEntry }): VNode {
  const { version, image, outcome, isAfterCommand, start, end, attempts, message, retriedBy } = entry;
  const notes = [
    isAfterCommand && "After-command",
    image !== version && image,
    start && end && `took ${roughDuration(Date.parse(end) - Date.parse(start))}`,
    attempts && counted(attempts, "attempt"),
    retriedBy && `retried by ${retriedBy}`,
  ];
  const time = end ?? start;
  return (
    <li class={toneOf(outcome)}>
      <p class="line">
        <strong class="name">Version {version}</strong>
        <Badge word={outcome} />
        <span class="grows" />
        {time && (
          <span class="muted">
            {end ? "" : "started "}
            <Ago time={time} />
          </span>
        )}
      </p>
      <p class="muted message">{notes.filter(Boolean).join(" · ")}</p>
      {message && <p class="message">{message}</p>}
    </li>
  );
}

function Log({ log }: Pick<WorkloadMigrations, "log">): VNode {
  const titles = { forbidden: "Forbidden.", withheld: "The log is withheld." };
  return (
    <Card title="Log" aside={log.is === "shown" && `${log.isCut ? "Only a part is shown. " : ""}Secrets are masked`}>
      {log.is === "shown" ? (
        <LogText text={log.text} />
      ) : log.is === "none" ? (
        <Empty>{log.message}</Empty>
      ) : (
        <Notice tone="warn" title={titles[log.is]}>
          {log.message}
        </Notice>
      )}
      {log.command && (
        <div class="padded">
          <Command text={log.command} />
        </div>
      )}
    </Card>
  );
}

/** It follows the end of the log, unless the user has scrolled up. */
function LogText({ text }: { readonly text: string }): VNode {
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return (
    <pre
      ref={box}
      class="log"
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {text || "The log is empty."}
    </pre>
  );
}

function HeldPods({ data }: { readonly data: WorkloadDetail }): VNode {
  return (
    <Card title="Held pods">
      <Listed read={data.heldPods} empty="No pod is held.">
        {(pods) => (
          <Paged items={pods} size={10} parameter="pods">
            {(page) => (
              <ul class="rows">
                {page.map(({ name, image, since }) => (
                  <li key={name}>
                    <p class="line">
                      <span class="name grows">{name}</span>
                      <Badge word="Held" />
                    </p>
                    <p class="muted message">
                      {image} · created <Ago time={since} />
                    </p>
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

function Waiters({ data: { namespace, waiters, unreadableWaiters } }: { readonly data: WorkloadDetail }): VNode {
  return (
    <Card title="Waiting workloads">
      {unreadableWaiters.map((why) => (
        <NotShown key={why.message} why={why} />
      ))}
      {waiters.length + unreadableWaiters.length === 0 && <Empty>No workload waits for this one.</Empty>}
      <Paged items={waiters} size={10} parameter="waiters">
        {(page) => (
          <ul class="rows">
            {page.map(({ kind, name, health }) => (
              <li key={kind + name}>
                <p class="line">
                  <ObjectName object={{ kind, namespace, name }} />
                  <span class="muted grows">{kind}</span>
                  <Badge word={health.state} />
                </p>
                <p class="muted message">{spaced(health.reason)}</p>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
