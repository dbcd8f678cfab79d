import { isUtf8 } from "node:buffer";
import { sameJson } from "../../formats/json.ts";
import { isDnsSubdomain } from "../../formats/names.ts";
import { Secret } from "../../kube/kinds.ts";
import { Halt } from "./halt.ts";
import { passwordInConf } from "./objects/conf.ts";
import { authSecretName, authSuffix, confKey } from "./objects/layout.ts";
import { metadataOf } from "./objects/manifests.ts";
import { nextAuthStep, type Passwords, passwordsIn, secretParts, withPassword } from "./passwords.ts";
import { isRunning, type Turn } from "./turn.ts";
import { ConfigMaps, Secrets } from "./watched.ts";

/** Throws `Halt` rather than take a missing Secret for no password. */
export async function wantedPassword({
  redkey,
  spec,
  context,
}: Pick<Turn, "redkey" | "spec" | "context">): Promise<string | undefined> {
  const name = spec.auth?.secret;
  if (!name) return undefined;
  const ref = { namespace: redkey.metadata.namespace, name };
  const secret = isDnsSubdomain(name) ? (await context.watch({ ...Secret, ...ref })).get(ref) : undefined;
  if (secret === undefined) throw new Halt("SecretNotFound", `there is no Secret ${name}, which auth.secret names`);
  const bytes = Buffer.from(secret.data?.password ?? "", "base64");
  if (bytes.length === 0) throw new Halt("SecretNotFound", `Secret ${name} has no key password, or it is empty`);
  if (!isUtf8(bytes) || bytes.includes(0))
    throw new Halt("InvalidPassword", `the password in Secret ${name} is not text`);
  return bytes.toString();
}

/** Before its first Secret, an adopted cluster's password is in its ConfigMap. */
export function knownPasswords(owned: Turn["owned"], secret = owned.get(Secrets, authSuffix)): Passwords {
  if (secret !== undefined) return passwordsIn(secret);
  return { current: passwordInConf(owned.get(ConfigMaps)?.data?.[confKey] ?? ""), earlier: [] };
}

/** Brings the file, and every server that answers, to `wanted`. Resolves to when the old password is to end, if later. */
export async function syncAuth(turn: Turn, wanted: string | undefined): Promise<number | undefined> {
  const { redkey, spec, owned, fleet, session, sight, context } = turn;
  let secret = await owned.claim(Secrets, authSuffix);
  const store = async (next: Passwords): Promise<void> => {
    const { annotations, data } = secretParts(next);
    const metadata = metadataOf(redkey, spec, authSecretName(redkey.metadata.name));
    const manifest = { metadata: { ...metadata, annotations: { ...metadata.annotations, ...annotations } }, data };
    const { labels, annotations: found } = secret?.metadata ?? {};
    if (sameJson([secret?.data, labels, found], [data, metadata.labels, manifest.metadata.annotations])) return;
    // The passwords are on record before any server hears of them.
    const guarded = {
      ...manifest,
      metadata: { ...manifest.metadata, resourceVersion: secret?.metadata.resourceVersion },
    };
    secret = await context.client.apply(Secret, guarded as never, { force: true });
  };
  let passwords = withPassword(
    knownPasswords(owned, secret),
    wanted,
    new Set(sight.reached.map(({ password }) => password)),
  );
  await store(passwords);

  const isWhole = sight.pods.filter(isRunning).length === sight.reached.length;
  const overlapMs = (spec.auth?.overlapSeconds ?? 0) * 1000;
  for (let stage = 0; stage < 5; stage += 1) {
    const servers = await Promise.all(
      sight.reached.map(async (pod) => ({ pod, ...(await fleet.authOf(pod, session)) })),
    );
    const step = nextAuthStep(passwords, servers, { isWhole, overlapMs, nowMs: Date.now() });
    if (step.do === "nothing") return undefined;
    if (step.do === "wait") return step.untilMs;
    if (step.do === "noteShared") {
      passwords = { ...passwords, sharedMs: Date.now() };
      await store(passwords);
      continue;
    }
    for (const { pod } of step.on) {
      await (step.do === "addPassword"
        ? fleet.addPassword(pod, wanted ?? "", session)
        : fleet[step.do](pod, wanted, session));
    }
    context.log.info({ step: step.do, servers: step.on.length }, "changed the password");
  }
  throw new Halt("AuthNotApplied", "the servers do not keep the password that they are given");
}
