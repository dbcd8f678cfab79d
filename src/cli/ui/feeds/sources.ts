/** What each page reads, and how often. These are the only reads that the browser can cause. */
import { readWorkloadDetail } from "../../../modules/migrations/commands.ts";
import { readPatchDetail } from "../../../modules/patches/commands.ts";
import { readOperatorDetail } from "../../../modules/pipelines/commands.ts";
import { readRedkeyDetail } from "../../../modules/redkey/commands.ts";
import { collectFindings } from "../../doctor/collect.ts";
import type { Route } from "../api/route.ts";
import { withAttendance } from "./attendance.ts";
import type { FeedSource } from "./feed.ts";
import type { Manifests } from "./manifests.ts";
import { readOverview } from "./overview.ts";
import { readPlan } from "./plan.ts";

export interface Scope {
  /** The namespace of the flags, or else of the context. */
  readonly namespace: string;
  readonly allNamespaces: boolean;
  /** Absent unless the user has given manifests. */
  readonly manifests: Manifests | undefined;
}

/** Health can change as time passes, with no watch event. */
const live = { gapMs: 300, intervalMs: 15_000, graceMs: 3000 };
/** These make many requests, dry runs among them. */
const doctorPace = { gapMs: 10_000, intervalMs: 60_000, graceMs: 0 };
const planPace = { gapMs: 4000, intervalMs: 60_000, graceMs: 0, isPartlyWatched: true };

export function sourceOf(route: Route, { namespace, allNamespaces, manifests }: Scope): FeedSource | undefined {
  switch (route.page) {
    case "overview":
      return { ...live, gapMs: 1000, read: (context) => readOverview(context, allNamespaces ? undefined : namespace) };
    case "doctor":
      // The install that serves a namespace may be in any other.
      return { ...doctorPace, read: ({ client }) => collectFindings(client, undefined, namespace) };
    case "plan":
      return manifests && { ...planPace, read: (context) => readPlan(context, namespace, manifests) };
    case "deployment":
    case "statefulset": {
      const kind = route.page === "deployment" ? "Deployment" : "StatefulSet";
      const target = { kind, namespace: route.namespace, name: route.name } as const;
      return { ...live, gapMs: 1000, read: (context) => readWorkloadDetail(context, target) };
    }
    case "redkey":
    case "patch": {
      const ref = { namespace: route.namespace, name: route.name };
      const [module, read] =
        route.page === "redkey" ? (["redkey", readRedkeyDetail] as const) : (["patches", readPatchDetail] as const);
      return { ...live, read: (context) => withAttendance<object>(context, { ...ref, module }, read(context, ref)) };
    }
    case "operator":
      return {
        ...live,
        gapMs: 2000,
        read: (context) => withAttendance(context, { module: "pipelines" }, readOperatorDetail(context, route.name)),
      };
  }
}
