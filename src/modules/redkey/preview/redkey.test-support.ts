/** Redkeys as Keelson leaves them, made by its own decisions on the preview's model. */

import { isSharded } from "../api/features.ts";
import { generationAnnotation, Redkey } from "../api/kind.ts";
import type { Revision } from "../api/revision.ts";
import { revisionSpecOf, withDefaults } from "../api/revision-spec.ts";
import type { RedkeySpec } from "../api/schema.ts";
import { isDurable } from "../decide/common/spec-change.ts";
import { decide } from "../decide/decide.ts";
import { observedFrom } from "../observe/from-snapshot.ts";
import type { Observed, Snapshot } from "../observe/observed.ts";
import { emptyStatus } from "../status/conditions.ts";
import { revisionStatusOf } from "../status/revision-status.ts";
import { healthReportOf } from "../status/server-conditions.ts";
import { KubernetesModel } from "./kubernetes-model.ts";
import type { PreviewInput } from "./preview.ts";
import { standInsFor } from "./stand-ins.ts";

type Fields = Partial<RedkeySpec>;

const environment = { defaultImage: "redis:8.8.0", isOpenShift: false };

/** Each shard holds `dataBytes`. */
export function running(fields: Fields, dataBytes = 0): PreviewInput & { readonly snapshot: Snapshot } {
  const spec = withDefaults({ primaries: 3, ...fields });
  const metadata = { name: "db", namespace: "shop", uid: "redkey", generation: 1 };
  const redkey = { apiVersion: Redkey.apiVersion, kind: Redkey.kind, metadata, spec } as PreviewInput["redkey"];
  const size = spec.ephemeral ? 0 : spec.primaries * (1 + (spec.replicasPerPrimary ?? 0));
  const pvcs = Array.from({ length: size }, (_, ordinal) => ({
    kind: "PersistentVolumeClaim",
    metadata: { name: `data-db-${ordinal}` },
    spec: { resources: { requests: { storage: spec.storage } } },
    status: { phase: "Bound" },
  })) as unknown as PreviewInput["pvcs"];
  const model = new KubernetesModel({ objects: {}, pvcs, labelledPods: [] }, {}, isSharded(spec), undefined);
  let active: Revision = { ...revisionOf(redkey), status: { ...emptyStatus, configPhase: "InProgress" } };
  const snapshotNow = (): Snapshot => ({
    ...model.state,
    ...{
      redkey,
      active,
      revisions: [active],
      environment,
      foreign: {},
      cordonedNodes: new Set(),
      isPaused: false,
      nowMs: 0,
    },
    ...standInsFor(metadata, active.spec),
  });
  for (let count = 0; count < 100; count++) {
    const observed = observedFrom(snapshotNow());
    const decision = decide(observed);
    model.applyActions(decision.actions, isDurable(active.spec));
    active = { ...active, status: revisionStatusOf(observed, decision, healthReportOf(observed, decision)) };
    if (observed.isApplied && decision.actions.length === 0) break;
  }
  const nodes = Object.fromEntries(
    Object.entries(active.status?.nodes ?? {}).map(([name, node]) => [name, { ...node, dataBytes }]),
  );
  const revisions = spec.primaries === 0 ? [] : [active];
  return {
    ...model.state,
    foreign: {},
    revisions,
    redkey: { ...redkey, status: { phase: "Ready", nodes } },
    snapshot: snapshotNow(),
  };
}

/** With `isQueued`, the edit has also become a revision that has not begun. */
export function edited(input: PreviewInput, fields: Fields, { isQueued = false } = {}): PreviewInput {
  const { metadata, spec } = input.redkey;
  const generation = (metadata.generation ?? 0) + 1;
  const redkey = { ...input.redkey, metadata: { ...metadata, generation }, spec: { ...spec, ...fields } };
  return { ...input, redkey, revisions: [...input.revisions, ...(isQueued ? [revisionOf(redkey)] : [])] };
}

/** As the operator would see it once that edit has become the active revision. */
export function observedDuring(snapshot: Snapshot, fields: Fields): Observed {
  const { redkey } = edited({ ...snapshot, redkey: snapshot.redkey as PreviewInput["redkey"] }, fields);
  const status = { ...emptyStatus, nodes: snapshot.active.status?.nodes ?? {}, configPhase: "InProgress" };
  const active = { ...revisionOf(redkey), status };
  return observedFrom({ ...snapshot, redkey, active, revisions: [snapshot.active, active] });
}

function revisionOf({ metadata: { generation = 1 }, spec }: PreviewInput["redkey"]): Revision {
  const metadata = { uid: `revision-${generation}`, annotations: { [generationAnnotation]: String(generation) } };
  return { metadata, spec: revisionSpecOf(spec, generation) } as unknown as Revision;
}
