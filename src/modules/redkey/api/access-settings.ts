/** The spec fields that say who may connect, and how: TLS, users and access from outside the cluster. */

import * as z from "zod/mini";
import { described, int32, optional, textMap } from "../../../kube/objects/custom-kind.ts";
import { holdsNoPassword, isNotDefaultUser } from "./cel-rules.ts";

const maxUsers = 64;

export const tls = optional(
  "Encrypts all traffic, on the same port. Turning it on or off replaces the pods, and keeps the keys.",
  z.strictObject({
    secretName: optional(
      "A Secret in this namespace with tls.crt, tls.key and ca.crt. Absent means that Keelson issues a certificate.",
      z.string(),
    ),
    clientCertificates: optional(
      "True admits only clients with a certificate from an authority in ca.crt.",
      z.boolean(),
    ),
  }),
);

export const users = optional(
  "ACL users. A change restarts nothing.",
  z
    .array(
      z.strictObject({
        name: described("What the client signs in as.", z.string().check(z.maxLength(128)), {
          pattern: "^[A-Za-z0-9_.@:-]+$",
          ...isNotDefaultUser,
        }),
        passwordSecret: described("A Secret in this namespace with the key password.", z.string()),
        rules: described(
          "What the user may do, as for ACL SETUSER, such as ~* +@read +@connection +cluster.",
          z.string().check(z.maxLength(4096)),
          holdsNoPassword,
        ),
        overlapSeconds: optional(
          "How long the old password still works after a change. Absent means auth.overlapSeconds.",
          int32.check(z.minimum(0)),
        ),
      }),
    )
    .check(z.maxLength(maxUsers)),
  { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] },
);

export const externalAccess = optional(
  "Services for clients outside the Kubernetes cluster. It needs auth.secret or users.",
  z.strictObject({
    type: optional("Of those Services. Absent means NodePort.", z.enum(["NodePort", "LoadBalancer"])),
    host: optional(
      "For NodePort: a name or IPv4 address that leads to any node. Absent means the address of each pod's node.",
      z.string().check(z.maxLength(253)),
      { pattern: "^[A-Za-z0-9.-]+$" },
    ),
    annotations: optional("For those Services, such as a load balancer's settings.", textMap),
    loadBalancerSourceRanges: optional("For LoadBalancer: the clients' addresses, as CIDRs.", z.array(z.string())),
  }),
);
