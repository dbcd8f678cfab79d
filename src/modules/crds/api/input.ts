/** What the command line has read from the user's files, pipes and charts. */
import type { JsonObject } from "../../../formats/json.ts";
import type { Source } from "../../../formats/manifest-source.ts";

export interface InputFiles {
  /** The command's arguments, for messages. */
  readonly name: string;
  readonly sources: readonly Source[];
  /** The charts that were rendered for a release. One that renders nothing has no `# Source:` comment to name it. */
  readonly charts: readonly { readonly name: string | undefined; readonly source: Source }[];
  /** The charts and templates that may hold a CRD which could not be read. */
  readonly unreadable: readonly { readonly name: string; readonly message: string }[];
}

/** What a chart's templates see as `.Capabilities`. */
export interface Capabilities {
  readonly kubeVersion: string;
  /** Both `apps/v1` and `apps/v1/Deployment`. */
  readonly apiVersions: readonly string[];
}

/** The release to render a chart as. What is absent gets Helm's default. */
export interface ReleaseSettings {
  readonly name?: string | undefined;
  readonly namespace?: string | undefined;
  readonly values?: JsonObject | undefined;
  readonly chartName: string | undefined;
}

export interface ChartToRender {
  /** Its path or URL, for messages. */
  readonly name: string;
  /** Its output with its default values. Absent if it does not render with those. */
  readonly plain: Source | undefined;
  /** Reads the name in its `Chart.yaml`. */
  chartName(): Promise<string | undefined>;
}

/** Tells the reader how Helm would render a chart in the cluster. */
export interface RenderContext {
  capabilities(): Promise<Capabilities>;
  settingsFor(chart: ChartToRender): Promise<ReleaseSettings>;
}

/** Without a context, charts are rendered with their default values. */
export type InputReader = (context?: RenderContext) => Promise<InputFiles>;
