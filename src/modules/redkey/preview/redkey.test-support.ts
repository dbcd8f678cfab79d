/** Redkeys as Keelson leaves them, made by its own decisions on the preview's model. */

import { generationAnnotation, Redkey } from "../api/kind.ts";
import type { Revision } from "../api/revision.ts";
import { revisionSpecOf, withDefaults } from "../api/revision-spec.ts";
import type { RedkeySpec } from "../api/schema.ts";
import { isDurable } from "../decide/common/spec-change.ts";
import { decide } from "../decide/decide.ts";
import { observationOf } from "../observe/from-snapshot.ts";
import type { Observation, Snapshot } from "../observe/observed.ts";
import { blankStatus } from "../status/conditions.ts";
import { revisionStatusOf } from "../status/revision-status.ts";
import { healthReportOf } from "../status/server-conditions.ts";
import { Model } from "./kubernetes-model.ts";
import type { Present } from "./preview.ts";

type Fields = Partial<RedkeySpec>;

const site = { defaultImage: "redis:8.8.0", isOpenShift: false };

/** Each shard holds `dataBytes`. */
export function running(fields: Fields, dataBytes = 0): Present & { readonly snapshot: Snapshot } {
  const spec = withDefaults({ primaries: 3, ...fields });
  const metadata = { name: "db", namespace: "shop", uid: "redkey", generation: 1 };
  const redkey = { apiVersion: Redkey.apiVersion, kind: Redkey.kind, metadata, spec } as Present["redkey"];
  const size = spec.ephemeral ? 0 : spec.primaries * (1 + (spec.replicasPerPrimary ?? 0));
  const claims = Array.from({ length: size }, (_, ordinal) => ({
    kind: "PersistentVolumeClaim",
    metadata: { name: `data-db-${ordinal}` },
    spec: { resources: { requests: { storage: spec.storage } } },
    status: { phase: "Bound" },
  })) as unknown as Present["claims"];
  const model = new Model({ objects: {}, claims, labelledPods: [] }, {}, spec.mode !== "standalone", undefined);
  let active: Revision = { ...revisionOf(redkey), status: { ...blankStatus, configPhase: "InProgress" } };
  const snapshotNow = (): Snapshot => ({
    ...model.state,
    ...{ redkey, active, revisions: [active], site, foreign: {}, cordonedNodes: new Set(), isHeld: false, nowMs: 0 },
    password: spec.auth?.secret,
  });
  for (let count = 0; count < 100; count++) {
    const observation = observationOf(snapshotNow());
    const decision = decide(observation);
    model.take(decision.actions, isDurable(active.spec));
    active = { ...active, status: revisionStatusOf(observation, decision, healthReportOf(observation, decision)) };
    if (observation.isApplied && decision.actions.length === 0) break;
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
export function edited(present: Present, fields: Fields, { isQueued = false } = {}): Present {
  const { metadata, spec } = present.redkey;
  const generation = (metadata.generation ?? 0) + 1;
  const redkey = { ...present.redkey, metadata: { ...metadata, generation }, spec: { ...spec, ...fields } };
  return { ...present, redkey, revisions: [...present.revisions, ...(isQueued ? [revisionOf(redkey)] : [])] };
}

/** As the operator would see it once that edit has become the active revision. */
export function observedDuring(snapshot: Snapshot, fields: Fields): Observation {
  const { redkey } = edited({ ...snapshot, redkey: snapshot.redkey as Present["redkey"] }, fields);
  const status = { ...blankStatus, nodes: snapshot.active.status?.nodes ?? {}, configPhase: "InProgress" };
  const active = { ...revisionOf(redkey), status };
  return observationOf({ ...snapshot, redkey, active, revisions: [snapshot.active, active] });
}

function revisionOf({ metadata: { generation = 1 }, spec }: Present["redkey"]): Revision {
  const metadata = { uid: `revision-${generation}`, annotations: { [generationAnnotation]: String(generation) } };
  return { metadata, spec: revisionSpecOf(spec, generation) } as unknown as Revision;
}
