/** What the API server fills into a Redkey's spec. */
export const specDefaults = {
  mode: "cluster",
  replicasPerPrimary: 0,
  ephemeral: true,
  storageClassName: "",
  accessModes: ["ReadWriteOnce"],
  deletePVC: false,
  purgeKeysOnRebalance: true,
  skipIfSuperseded: true,
} as const;
