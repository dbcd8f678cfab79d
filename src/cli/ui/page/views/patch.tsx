/** A Patch: for each entry, its targets, their states and the fields that it has written. */
import type { VNode } from "preact";
import type { EntryDetail, PatchDetail, TargetDetail } from "../../../../modules/patches/commands.ts";
import { Badge } from "../common/badge.tsx";
import { counted } from "../common/format.ts";
import { Card, Empty, Notice, NotShown, Summary, Table } from "../common/layout.tsx";
import { Paged } from "../common/paged.tsx";

const maxFields = 20;

export function PatchView({ data }: { readonly data: PatchDetail }): VNode {
  const { health, serviceAccount, deletionPolicy, entries } = data;
  const facts = { Entries: String(entries.length), ServiceAccount: serviceAccount, "Deletion policy": deletionPolicy };
  return (
    <>
      <Summary health={health} facts={facts} />
      {entries.map((entry) => (
        <Entry key={entry.name} entry={entry} />
      ))}
      <p class="muted">
        A field is listed if Keelson has written it and the template names it. Other fields have computed names, or come
        from another Patch or Operator. Values are never shown.
      </p>
    </>
  );
}

function Entry({ entry }: { readonly entry: EntryDetail }): VNode {
  const { name, selects, type, sources, failure, counts, targets, unreadable } = entry;
  const notes = [selects, type && `${type} patch`, sources.length > 0 && `reads ${sources.join(", ")}`];
  return (
    <Card title={`Entry ${name}`} aside={counts && `${counts.inSync} in sync, ${counts.failed} failed`}>
      {selects && <p class="padded muted message">{notes.filter(Boolean).join(" · ")}</p>}
      {failure && (
        <Notice tone="bad" title="Failed.">
          {failure}
        </Notice>
      )}
      {unreadable && <NotShown why={unreadable} />}
      {targets.length === 0 && selects && !unreadable && <Empty>It selects no object.</Empty>}
      {targets.length > 0 && (
        <Paged items={targets} size={25} parameter={`entry-${name}`}>
          {(page) => (
            <Table headings={["Target", "Namespace", "State", "Fields"]}>
              {page.map((target) => (
                <Target key={`${target.namespace}/${target.name}`} target={target} isRead={unreadable === undefined} />
              ))}
            </Table>
          )}
        </Paged>
      )}
    </Card>
  );
}

function Target({ target, isRead }: { readonly target: TargetDetail; readonly isRead: boolean }): VNode {
  const { name, namespace, state, message, fields, otherFields } = target;
  const more = [
    fields.length > maxFields && `and ${fields.length - maxFields} more`,
    otherFields > 0 && counted(otherFields, "other field"),
    isRead && fields.length + otherFields === 0 && !message && "None recorded",
  ];
  return (
    <tr>
      <td class="name">{name}</td>
      <td class="muted">{namespace}</td>
      <td>
        <Badge word={state} />
      </td>
      <td class="wide">
        {message && <p class="message">{message}</p>}
        <p class="line">
          {fields.slice(0, maxFields).map((field) => (
            <code key={field} class="field">
              {field}
            </code>
          ))}
          <span class="muted">{more.filter(Boolean).join("; ")}</span>
        </p>
      </td>
    </tr>
  );
}
