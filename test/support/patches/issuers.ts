const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

/** Stands in for cert-manager's own, which the issuer example needs. */
export const clusterIssuerCrd = {
  metadata: { name: "clusterissuers.cert-manager.io" },
  spec: {
    group: "cert-manager.io",
    scope: "Cluster",
    names: { kind: "ClusterIssuer", plural: "clusterissuers" },
    versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: open } }],
  },
};
