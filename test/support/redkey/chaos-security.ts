/** The chaos operations on TLS and users. Each moves the writer over as an application would. */

import { Secret } from "../../../src/kube/objects/kinds.ts";
import { secretText } from "../../../src/kube/objects/secret-data.ts";
import { Redkey } from "../../../src/modules/redkey/api/kind.ts";
import { tlsSuffix } from "../../../src/modules/redkey/api/names.ts";
import type { KeyPair } from "../../../src/runtime/certificates/rotation.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin } from "../cluster/cluster.ts";
import { newAuthority, serverFiles } from "./certificates.ts";
import { conditionOf, type RedkeyFixture } from "./redkey-fixture.ts";

const patiently = { timeoutMs: 400_000, everyMs: 1000 };
const user = { name: "writer", passwordSecret: "writer", rules: "~* +@all -@admin", overlapSeconds: 30 };

export class ChaosSecurity {
  readonly #redkey: RedkeyFixture;
  #authorities: KeyPair[] = [];

  constructor(redkey: RedkeyFixture) {
    this.#redkey = redkey;
  }

  /** Resolves to the fields of the first spec. */
  async start(hasTls: boolean): Promise<Record<string, unknown>> {
    const password = "the user's first";
    await this.#redkey.storeSecret(user.passwordSecret, { password });
    await this.#redkey.useSettings({ username: user.name, password });
    await this.renewAuthority();
    const edit = hasTls ? this.toggledTls : {};
    if (hasTls) await this.#redkey.useTls(this.#trust);
    return { users: [user], ...edit };
  }

  /** The edit that turns TLS on if it is off, and off if it is on. */
  get toggledTls(): Record<string, unknown> {
    return { tls: this.#redkey.tls ? null : { secretName: "tls" } };
  }

  async toggleTls(edit: Record<string, unknown>): Promise<void> {
    const redkey = this.#redkey;
    const turnsOn = redkey.tls === undefined;
    await redkey.edit(edit);
    await redkey.untilStatus("switched", (status) => {
      const reason = conditionOf(status, "TlsReady")?.reason;
      return turnsOn ? reason === "CertificateLoaded" : reason === "ReplacingPods" || reason === undefined;
    });
    await redkey.useTls(turnsOn ? this.#trust : undefined);
  }

  /** The writer trusts the new authority before the servers are given it. */
  async renewAuthority(): Promise<void> {
    const redkey = this.#redkey;
    const authority = await newAuthority();
    this.#authorities = [authority, ...this.#authorities.slice(0, 1)];
    if (redkey.tls) await redkey.useTls(this.#trust);
    const files = await serverFiles(authority, redkey);
    await redkey.storeSecret("tls", files);
    if (redkey.tls === undefined) return;
    const isLoaded = async (): Promise<boolean> => {
      const stored = await admin.get(Secret, { namespace: redkey.namespace, name: `${redkey.name}${tlsSuffix}` });
      const status = (await admin.get(Redkey, redkey))?.status;
      return secretText(stored, "ca.crt") === files["ca.crt"] && conditionOf(status, "TlsReady")?.status === "True";
    };
    await until("the new authority alone", isLoaded, patiently);
  }

  async rotateUser(password: string): Promise<void> {
    const redkey = this.#redkey;
    await redkey.storeSecret(user.passwordSecret, { password });
    const isTaken = async (): Promise<boolean> =>
      (await redkey.cliOnEveryPod("auth", user.name, password)).every((reply) => reply === "OK");
    await until("the user's new password", isTaken, patiently);
    await redkey.useSettings({ password });
  }

  get #trust(): { ca: string } {
    return { ca: this.#authorities.map(({ cert }) => cert).join("") };
  }
}
