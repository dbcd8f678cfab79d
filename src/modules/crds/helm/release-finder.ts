/** Looks up in the cluster the Helm releases that a chart's output could be for. */
import { messageOf, nearest } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { Crd } from "../api/crd.ts";
import { type Release, releaseOf } from "../api/helm-ownership.ts";
import type { ChartOutput } from "./output.ts";
import { ReleaseRecords } from "./records.ts";
import { type InstalledRelease, isOwnerOf, matchesFor, type ReleaseMatch } from "./release-match.ts";

/** What the flags say about the release: its name and namespace, only its namespace, or nothing. */
export type ReleaseChoice = Release | { readonly name?: undefined; readonly namespace?: string | undefined };

type CrdOwner = Pick<InstalledRelease, "release" | "ownedCrds">;

export class ReleaseFinder {
  readonly records: ReleaseRecords;
  readonly #client: Client;
  readonly #choice: ReleaseChoice;
  #cachedOwners: Promise<CrdOwner[]> | undefined;

  constructor(client: Client, choice: ReleaseChoice) {
    this.records = new ReleaseRecords(client);
    this.#client = client;
    this.#choice = choice;
  }

  async find(output: ChartOutput): Promise<ReleaseMatch[]> {
    const choice = this.#choice;
    const crdOwners = await this.#crdOwners();
    const withCrds = (release: Release): CrdOwner =>
      crdOwners.find((one) => keyOf(one.release) === keyOf(release)) ?? { release, ownedCrds: [] };
    if (choice.name !== undefined)
      return (await this.#installed([withCrds(choice)], undefined)).map((installed) => ({ installed }));

    const owners = crdOwners.filter((one) => isOwnerOf(output, one));
    if (owners.length > 0) return matchesFor(output, await this.#installed(owners, undefined), false);
    // A release still deletes a CRD that another has adopted, and then no live CRD names it.
    const recorded = (await this.records.releases(choice.namespace).catch(ignoring(403))) ?? [];
    const all = [...crdOwners.map(({ release }) => release), ...recorded]
      .filter(({ namespace }) => namespace === (choice.namespace ?? namespace))
      .map((release) => [keyOf(release), withCrds(release)] as const);
    const installed = await this.#installed([...new Map(all).values()], output.chart);
    return matchesFor(output, installed, choice.namespace !== undefined);
  }

  /** Throws if the user has named a release of which there is no trace. */
  async requireChosen(): Promise<void> {
    const choice = this.#choice;
    if (choice.name === undefined) return;
    const crdOwners = (await this.#crdOwners()).map(({ release }) => release);
    if (crdOwners.some((release) => keyOf(release) === keyOf(choice))) return;
    const failure = await this.records.current(choice).then((record) => (record ? undefined : ""), messageOf);
    if (failure === undefined) return;
    const known = [...(await this.records.releases(choice.namespace).catch(() => [])), ...crdOwners];
    const names = known.map((release) => release.name);
    const name = names.includes(choice.name) ? choice.name : nearest(choice.name, names);
    const meant = known.find((release) => release.name === name);
    const hint = meant
      ? `did you mean --release ${meant.name} -n ${meant.namespace}?`
      : "a first install needs no --release";
    const problem = failure
      ? `no CRD has the marks of Helm release ${keyOf(choice)}, and its record cannot be read (${failure})`
      : `there is no Helm release ${keyOf(choice)}`;
    throw new Error(`${problem}; ${hint}`);
  }

  #crdOwners(): Promise<CrdOwner[]> {
    this.#cachedOwners ??= this.#client.list(Crd, { metadataOnly: true }).then((crds) => {
      const crdOwners = new Map<string, CrdOwner>();
      for (const crd of crds) {
        const release = releaseOf(crd);
        if (release === undefined) continue;
        const ownedCrds = [...(crdOwners.get(keyOf(release))?.ownedCrds ?? []), crd.metadata.name];
        crdOwners.set(keyOf(release), { release, ownedCrds });
      }
      return [...crdOwners.values()];
    });
    return this.#cachedOwners;
  }

  /** Leaves out a release with no record, which has nothing to delete, and with `chart` those of other charts. */
  async #installed(all: readonly CrdOwner[], chart: string | undefined): Promise<InstalledRelease[]> {
    const read = async (one: CrdOwner): Promise<InstalledRelease[]> => {
      const record = await this.records.current(one.release);
      if (record === undefined || (chart !== undefined && record.chart !== chart)) return [];
      return [{ ...one, chart: record.chart, crdFiles: record.crdFiles, manifest: record.objects() }];
    };
    const reading = all.map((one) => read(one).catch((error: unknown) => [{ ...one, failure: messageOf(error) }]));
    return (await Promise.all(reading)).flat();
  }
}
