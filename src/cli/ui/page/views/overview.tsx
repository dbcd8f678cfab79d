/** Every managed object: those that are stuck first, and then the others by namespace. */
import { Fragment, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Overview } from "../../api/snapshot.ts";
import { Advice } from "../common/advice.tsx";
import { Badge, Sign, toneOf } from "../common/badge.tsx";
import { counted } from "../common/format.ts";
import { Card, Empty, Notice, ObjectName, Table } from "../common/layout.tsx";
import { setParameters, useLocation } from "../common/location.ts";
import { Paged } from "../common/paged.tsx";
import { ChecksCard } from "./checks.tsx";

type Objects = Overview["objects"];

const states = ["Stuck", "Progressing", "Suspended", "Ready"] as const;
const keyOf = ({ kind, namespace, name }: Objects[number]): string => `${kind} ${namespace}/${name}`;
const setFilter = (name: string, value: string): void => setParameters({ [name]: value, page: "", stuck: "" });

export function OverviewView({ data: { objects, forbidden } }: { readonly data: Overview }): VNode {
  const { searchParams } = useLocation();
  const [search = "", namespace = "", state = ""] = ["search", "namespace", "state"].map(
    (name) => searchParams.get(name) ?? "",
  );
  const words = search.toLowerCase().split(/\s+/);
  const found = objects.filter((one) => {
    const text =
      `${one.kind}/${one.name} ${one.namespace ?? ""} ${one.module} ${one.reason} ${one.message}`.toLowerCase();
    return (namespace === "" || one.namespace === namespace) && words.every((word) => text.includes(word));
  });
  const shown = found.filter((one) => state === "" || one.state === state);
  const stuck = shown.filter((one) => one.state === "Stuck");
  const others = shown.filter((one) => one.state !== "Stuck");
  const nothing =
    forbidden.length > 0 ? "There is nothing among the kinds that you may read." : "Keelson manages nothing here.";
  return (
    <>
      {forbidden.map((message) => (
        <Notice key={message} tone="warn" title="Forbidden.">
          {message}
        </Notice>
      ))}
      <div class="tiles">
        {states.map((one) => (
          <Tile
            key={one}
            state={one}
            count={found.filter((object) => object.state === one).length}
            isChosen={one === state}
          />
        ))}
      </div>
      <div class="columns">
        <div class="stack">
          <Filters objects={objects} search={search} namespace={namespace} />
          {stuck.length > 0 && <StuckObjects objects={stuck} />}
          {others.length > 0 && <ByNamespace objects={others} />}
          {shown.length === 0 && (
            <Card title="Objects">
              <Empty>{objects.length > 0 ? "No object matches these filters." : nothing}</Empty>
            </Card>
          )}
        </div>
        <ChecksCard />
      </div>
    </>
  );
}

function Tile({ state, count, isChosen }: { state: string; count: number; isChosen: boolean }): VNode {
  return (
    <button
      type="button"
      class={`tile ${count > 0 ? toneOf(state) : "plain"}`}
      aria-pressed={isChosen}
      onClick={() => setFilter("state", isChosen ? "" : state)}
    >
      <span class="line">
        <Sign tone={toneOf(state)} /> {state}
      </span>
      <strong>{count.toLocaleString("en")}</strong>
    </button>
  );
}

function Filters({ objects, search, namespace }: { objects: Objects; search: string; namespace: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== "/" || event.target === input.current) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  const namespaces = [...new Set([namespace, ...objects.map((one) => one.namespace ?? "")])].filter(Boolean).sort();
  return (
    <search class="filters">
      <input
        ref={input}
        type="search"
        aria-label="Search"
        placeholder="Search names, kinds and messages (press /)"
        value={search}
        onInput={(event) => setFilter("search", event.currentTarget.value)}
      />
      {(namespaces.length > 1 || namespace !== "") && (
        <select
          aria-label="Namespace"
          value={namespace}
          onChange={(event) => setFilter("namespace", event.currentTarget.value)}
        >
          <option value="">Any namespace</option>
          {namespaces.map((one) => (
            <option key={one}>{one}</option>
          ))}
        </select>
      )}
    </search>
  );
}

function StuckObjects({ objects }: { readonly objects: Objects }): VNode {
  return (
    <Card title="Needs attention" aside={counted(objects.length, "object")}>
      <Paged items={objects} size={10} parameter="stuck">
        {(page) => (
          <ul class="rows">
            {page.map((one) => (
              <li key={keyOf(one)} class="marked bad">
                <p class="line">
                  <ObjectName object={one} />
                  <span class="muted grows">
                    {one.kind}
                    {one.namespace && ` in ${one.namespace}`}
                  </span>
                  <Badge word={one.state} label={one.reason} />
                </p>
                <p class="message">{one.message}</p>
                <Advice text={one.fix} />
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}

function ByNamespace({ objects }: { readonly objects: Objects }): VNode {
  // The objects come sorted by namespace. Within each, those that are not ready go first.
  const sorted = objects.toSorted((left, right) =>
    left.namespace === right.namespace
      ? states.indexOf(left.state) - states.indexOf(right.state)
      : (left.namespace ?? "~") < (right.namespace ?? "~")
        ? -1
        : 1,
  );
  return (
    <Card title="By namespace" aside={counted(objects.length, "object")}>
      <Paged items={sorted} size={50} parameter="page">
        {(page) => (
          <Table headings={["Name", "Kind", "State", "Detail"]}>
            {page.map((one, index) => (
              <Fragment key={keyOf(one)}>
                {(index === 0 || page[index - 1]?.namespace !== one.namespace) && (
                  <tr class="group">
                    <th colSpan={4}>{one.namespace ?? "Cluster-wide"}</th>
                  </tr>
                )}
                <tr>
                  <td>
                    <ObjectName object={one} />
                  </td>
                  <td class="muted">{one.kind}</td>
                  <td>
                    <Badge word={one.state} />
                  </td>
                  <td class="wide">
                    <p class={one.state === "Ready" ? "message muted" : "message"}>{one.message || one.reason}</p>
                    {one.state !== "Ready" && <Advice text={one.fix} />}
                  </td>
                </tr>
              </Fragment>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}
