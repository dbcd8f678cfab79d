/** The versions of Kubernetes and etcd that local clusters run. */
export interface Versions {
  readonly kubernetes: string;
  readonly etcd: string;
}

export const defaultVersions: Versions = { kubernetes: "1.34.3", etcd: "3.4.16" };

export const chosenVersions: Versions = {
  kubernetes: process.env.KEELSON_KUBERNETES || defaultVersions.kubernetes,
  etcd: process.env.KEELSON_ETCD || defaultVersions.etcd,
};

/** What `npm run test:versions` runs on. Only the last etcd is new enough for the API server to stream lists. */
export const versionMatrix: readonly Versions[] = [
  { ...defaultVersions, kubernetes: "1.30.3" },
  { ...defaultVersions, kubernetes: "1.32.3" },
  defaultVersions,
  { ...defaultVersions, etcd: "3.6.18" },
];

export const kubernetesMinor: number = Number(chosenVersions.kubernetes.split(".")[1]);

/** With such an etcd, the API server can tell when its watch cache is current, and so serves and streams lists from it. */
export const hasModernEtcd: boolean = chosenVersions.etcd !== defaultVersions.etcd;
