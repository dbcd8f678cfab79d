import { say, type TourContext, type TourStep } from "./context.ts";

const example = "examples/crd-rollback";

export const crdStep: TourStep = {
  title: "Catch a CRD rollback that would erase a field",
  async run(tour: TourContext): Promise<void> {
    if (tour.cluster === "existing") {
      say("A CRD reaches beyond one namespace, so on your cluster the tour only compares two offline.");
      await tour.keelson(["crd", "diff", `${example}/new.yaml`, `${example}/old.yaml`]);
      return;
    }
    await tour.keelson(["crd", "apply", `${example}/new.yaml`]);
    await tour.kubectl(["apply", "-f", `${example}/databases.yaml`]);
    say(
      "The release before has no backupSchedule. Kubernetes would take it, and the next write would erase the field:",
    );
    await tour.keelson(["crd", "apply", `${example}/old.yaml`]);
    say("Keelson has named the one object at stake, and written nothing:");
    await tour.kubectl(["get", "databases", "-o=custom-columns=NAME:.metadata.name,SCHEDULE:.spec.backupSchedule"]);
  },
};
