/** An Operator: its graph, and how each controller stands. */
import type { VNode } from "preact";
import type { OperatorDetail } from "../../../../modules/pipelines/commands.ts";
import { Badge } from "../common/badge.tsx";
import { Card, NotShown, Summary } from "../common/layout.tsx";
import { Paged } from "../common/paged.tsx";
import { OperatorGraph } from "./operator-graph.tsx";

export function OperatorView({ data }: { readonly data: OperatorDetail }): VNode {
  const { health, controllers, edges, serviceAccount, deletionPolicy, orphaned } = data;
  const facts = {
    Controllers: String(controllers.length),
    ServiceAccount: serviceAccount ?? "The install's default",
    "Deletion policy": deletionPolicy,
    Orphans: orphaned > 0 && String(orphaned),
  };
  const unreadable = new Map(
    edges.flatMap(({ objects }) => (objects && objects.is !== "read" ? [[objects.message, objects]] : [])),
  );
  return (
    <>
      <Summary health={health} facts={facts} />
      <Card title="Graph" aside="Rows are counted by keelson ui. Errors are as the operator reports them">
        {[...unreadable.values()].map((why) => (
          <NotShown key={why.message} why={why} />
        ))}
        <OperatorGraph data={data} />
      </Card>
      <Card title="Controllers">
        <Paged items={controllers} size={25} parameter="page">
          {(page) => (
            <ul class="rows">
              {page.map(({ id, name, state, message, errors, uncounted }) => (
                <li key={id}>
                  <p class="line">
                    <span class="name">{name}</span>
                    <Badge word={state} />
                  </p>
                  {errors.length === 0 && <p class="muted message">{message}</p>}
                  {errors.map((error) => (
                    <p key={error} class="message error">
                      {error}
                    </p>
                  ))}
                  {uncounted && <p class="muted message">Its rows are not counted: {uncounted}</p>}
                </li>
              ))}
            </ul>
          )}
        </Paged>
      </Card>
    </>
  );
}
