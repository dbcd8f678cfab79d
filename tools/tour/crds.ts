import { type Stage, say, type TourStep } from "./context.ts";

const example = "examples/crd-rollback";

export const crdStep: TourStep = {
  title: "Catch a CRD rollback that would erase a field",
  async play(stage: Stage): Promise<void> {
    if (stage.cluster === "theirs") {
      say("A CRD reaches beyond one namespace, so on your cluster the tour only compares two offline.");
      await stage.keelson(["crd", "diff", `${example}/new.yaml`, `${example}/old.yaml`]);
      return;
    }
    await stage.keelson(["crd", "apply", `${example}/new.yaml`]);
    await stage.kubectl(["apply", "-f", `${example}/databases.yaml`]);
    say(
      "The release before has no backupSchedule. Kubernetes would take it, and the next write would erase the field:",
    );
    await stage.keelson(["crd", "apply", `${example}/old.yaml`]);
    say("Keelson has named the one object at stake, and written nothing:");
    await stage.kubectl(["get", "databases", "-o=custom-columns=NAME:.metadata.name,SCHEDULE:.spec.backupSchedule"]);
  },
};
