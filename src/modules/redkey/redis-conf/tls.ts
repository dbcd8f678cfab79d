/** The directives for TLS. */

type Pairs = [directive: string, value: string][];

/** The port that closes comes first, since both have the same number. */
export function protocolConfig(isTls: boolean, port: number): Pairs {
  const [closed, open, flag] = isTls ? ["port", "tls-port", "yes"] : ["tls-port", "port", "no"];
  return [
    [closed, "0"],
    [open, `${port}`],
    ["tls-replication", flag],
    ["tls-cluster", flag],
  ];
}

/** `authoritiesFile` is a name within `folder`. */
export function certificateConfig(folder: string, authoritiesFile: string, demandsClientCertificates: boolean): Pairs {
  return [
    ["tls-cert-file", `${folder}/tls.crt`],
    ["tls-key-file", `${folder}/tls.key`],
    ["tls-client-cert-file", `${folder}/peer.crt`],
    ["tls-client-key-file", `${folder}/peer.key`],
    ["tls-ca-cert-file", `${folder}/${authoritiesFile}`],
    ["tls-auth-clients", demandsClientCertificates ? "yes" : "no"],
  ];
}
