import { ConfigMap, Event } from "../../src/kube/objects/kinds.ts";
import { notesValues } from "../cluster/commands.ts";
import { until } from "../common/wait.ts";
import { say, type TourContext, type TourStep } from "./context.ts";

const chart = "examples/notes/chart";

/** Prints each change of the migration's state until it is `phase` for `version`. */
async function follow({ client, namespace, signal }: TourContext, phase: string, version: string): Promise<void> {
  let last = "";
  const hasArrived = async (): Promise<boolean> => {
    const { data = {} } = (await client.get(ConfigMap, { namespace, name: "notes-migration-state" })) ?? {};
    const isAboutIt = new RegExp(`to ${version}\\b`).test(data.message ?? "");
    const line = `${data.phase}: ${data.message}`;
    if (isAboutIt && line !== last) say(line);
    last = line;
    if (!isAboutIt || data.phase !== phase) throw new Error(`it is ${line}`);
    return true;
  };
  await until(`migration ${version} to be ${phase}`, hasArrived, { signal, everyMs: 50, timeoutMs: 300_000 });
}

function showNotes(tour: TourContext): Promise<string> {
  return tour.kubectl(["exec", "deploy/notes-postgres", "--", "psql", "-U", "postgres", "-c", "SELECT * FROM notes"]);
}

export const migrationSteps: readonly TourStep[] = [
  {
    title: "Install a web app, its worker and their empty PostgreSQL",
    async run(tour: TourContext): Promise<void> {
      say("The chart has no hooks. Two annotations on the web pods' template ask Keelson to run `migrate` as a Job.");
      say("A third has it wait for the database, and the same one has the worker's pods wait for the migration.");
      await Promise.all([
        tour.helm(["install", "notes", chart, "--wait"], notesValues(tour.images)),
        follow(tour, "Succeeded", "1"),
      ]);
      await showNotes(tour);
    },
  },
  {
    title: "Plan an upgrade to a version with a new column, and then make it",
    async run(tour: TourContext): Promise<void> {
      await tour.plan(["notes", chart, "--set", "image.tag=2"], notesValues(tour.images));
      const upgrade = tour.helm(
        ["upgrade", "notes", chart, "--set", "image.tag=2", "--wait"],
        notesValues(tour.images),
      );
      await Promise.all([upgrade, follow(tour, "Succeeded", "2")]);
      await tour.kubectl(["logs", "job/notes-migrate"]);
      if (!(await showNotes(tour)).includes("pinned")) throw new Error("the new column is missing");
      say("The record says what has been applied, so nothing runs twice:");
      await tour.kubectl([
        "get",
        "configmap",
        "notes-migration-status",
        "-o",
        "custom-columns=VERSION:.data.version,AT:.data.migratedAt",
      ]);
    },
  },
  {
    title: "Upgrade it to a version whose migration is broken",
    async run(tour: TourContext): Promise<void> {
      const { client, namespace, signal } = tour;
      await tour.helm(["upgrade", "notes", chart, "--set", "image.tag=3"], notesValues(tour.images));
      await follow(tour, "Failed", "3");
      const isReported = async (): Promise<boolean> =>
        (await client.list(Event, { namespace })).some(({ reason }) => reason === "MigrationFailed");
      await until("the warning", isReported, { signal });
      say(
        "Version 2 still serves and works. The pods of version 3 are held, the worker's too, and have never started:",
      );
      await tour.kubectl([
        "get",
        "pods",
        "-l",
        "app in (notes, notes-worker)",
        "-o",
        "custom-columns=APP:.metadata.labels.app,IMAGE:.spec.containers[0].image,READY:.status.containerStatuses[0].ready,HELD BY:.spec.schedulingGates[0].name",
      ]);
      say("The tool's output stays in its pod's log, since it could hold a password:");
      await tour.kubectl(["logs", "job/notes-migrate"]);
      say("It runs again only for a corrected image, or for `keelson migration retry`.");
    },
  },
];

/** For a cluster that cannot run pods. */
export const migrationPreview: TourStep = {
  title: "Plan and install an app, and see the Job that Keelson would make for it",
  async run(tour: TourContext): Promise<void> {
    await tour.plan(["notes", chart], notesValues(tour.images));
    await tour.helm(["install", "notes", chart], notesValues(tour.images));
    say("It starts once the database is available, which here it never is.");
    await tour.keelson(["migration", "render", "deployment/notes"]);
  },
};
