import { isJsonObject } from "../../formats/json.ts";
import type { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { asPatch, entriesOf, fieldsOf, leavesOf } from "../../kube/managed-fields.ts";
import type { Checked } from "./check/check.ts";
import { Crd, hasWebhook, type LiveCrd, manifestOf } from "./crd.ts";
import { lossAnnotation } from "./finding.ts";
import { helmManager, marksOf, policyAnnotation, releaseOf } from "./helm.ts";

export interface WriterOptions {
  readonly forcesConflicts: boolean;
  readonly allowDataLoss?: boolean;
  readonly progress: (text: string) => void;
}

/** A CRD is no longer the one that was checked. */
export class Stale extends Error {}

/** The writes for one CRD. */
export class Writer {
  readonly #client: Client;
  readonly #checked: Checked;
  readonly #options: WriterOptions;
  readonly #manager: string;
  #isForced: boolean;

  constructor(client: Client, checked: Checked, options: WriterOptions) {
    // Any other name would make Helm's next upgrade conflict.
    this.#manager = checked.live && releaseOf(checked.live) ? helmManager : "keelson";
    this.#client = client.with({ fieldManager: this.#manager });
    this.#checked = checked;
    this.#options = options;
    this.#isForced = options.forcesConflicts;
  }

  /** Finds a conflict while no CRD has been written yet. */
  async rehearse(): Promise<void> {
    const { live, next, report } = this.#checked;
    const manifest = this.#manifest(live?.metadata.resourceVersion, report.lossTokens[next.metadata.name]);
    try {
      await this.#client.apply(Crd, { ...manifest }, { dryRun: true, force: this.#isForced });
    } catch (error) {
      if (this.#dropsWebhook && hasCode(error, 422)) return;
      if (!hasCode(error, 409)) throw error;
      const owners = error.causes
        .filter(isJsonObject)
        .flatMap(({ message }) => /^conflict with "([^"]*)"/.exec(String(message))?.[1] ?? []);
      if (owners.length === 0) throw new Stale(`${next.metadata.name} has changed since it was checked`);
      // Helm 3 and our own patches write under this name too, only not by an apply.
      this.#isForced = owners.every((owner) => owner === this.#manager);
      if (!this.#isForced)
        throw new Error(
          `nothing was written: ${next.metadata.name} has fields of ${[...new Set(owners)].join(", ")}; --force-conflicts takes them over`,
        );
    }
  }

  async write(): Promise<void> {
    const { live, next, report } = this.#checked;
    const { name } = next.metadata;
    // The guard is shown the token only for a loss that the user has accepted, in one way or another.
    const isAccepted = this.#options.allowDataLoss || report.findings.some(({ severity }) => severity === "loss");
    const token = isAccepted ? report.lossTokens[name] : undefined;
    try {
      const current = live && this.#dropsWebhook ? await this.#dropWebhook(live) : live;
      const written = await this.#client.apply(
        Crd,
        { ...this.#manifest(current?.metadata.resourceVersion, token) },
        { force: this.#isForced },
      );
      if (token !== undefined)
        await this.#client.patch(Crd, next.metadata, "merge", {
          metadata: { annotations: { [lossAnnotation]: null } },
        });
      const isSame = written.metadata.resourceVersion === live?.metadata.resourceVersion;
      this.#options.progress(`${name} ${live === undefined ? "created" : isSame ? "unchanged" : "configured"}`);
    } catch (error) {
      throw hasCode(error, 409) ? new Stale(`${name} has changed since it was checked`) : error;
    }
  }

  get #dropsWebhook(): boolean {
    const { live, next } = this.#checked;
    return live !== undefined && hasWebhook(live) && !hasWebhook(next);
  }

  /** An apply would leave an injected CA bundle behind, which the server refuses without a webhook. */
  async #dropWebhook({ metadata }: LiveCrd): Promise<LiveCrd> {
    const patch = {
      metadata: { resourceVersion: metadata.resourceVersion },
      spec: { conversion: { strategy: "None", webhook: null } },
    };
    const patched = await this.#client.patch(Crd, metadata, "merge", patch);
    // Or the entry of that patch would conflict with whoever brings a webhook back.
    const kept = entriesOf(patched).filter((entry) => leavesOf(fieldsOf(entry)).join() !== ".spec.conversion.strategy");
    const { resourceVersion } = patched.metadata;
    return this.#client.patch(Crd, metadata, "merge", { metadata: { resourceVersion, managedFields: asPatch(kept) } });
  }

  #manifest(resourceVersion: string | undefined, token: string | undefined): Crd {
    const { live, next } = this.#checked;
    const { metadata, ...rest } = manifestOf(next);
    const release = live && releaseOf(live);
    const marks = release && marksOf(release);
    const policy = release && live.metadata.annotations?.[policyAnnotation];
    const labels = { ...metadata.labels, ...marks?.labels };
    const annotations = {
      ...(policy && { [policyAnnotation]: policy }),
      ...metadata.annotations,
      ...marks?.annotations,
      ...(token && { [lossAnnotation]: token }),
    };
    const orNothing = <T extends object>(map: T): T | undefined => (Object.keys(map).length > 0 ? map : undefined);
    return {
      ...rest,
      metadata: {
        name: metadata.name,
        resourceVersion,
        labels: orNothing(labels),
        annotations: orNothing(annotations),
      },
    };
  }
}
