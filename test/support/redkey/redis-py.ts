/** redis-py in a pod, as a second client that verifies the host name of every server. */

import { redisPyImageName } from "../../../tools/image/redis.ts";
import { kubectl, unique } from "../cluster/cluster.ts";
import type { RedkeyFixture } from "./redkey-fixture.ts";
import type { ClientSettings } from "./writer.ts";

export interface PythonClient extends ClientSettings {
  readonly host: string;
  readonly port?: number;
  readonly isCluster: boolean;
}

const prelude = `
import json, os, sys, tempfile, redis
given = json.load(sys.stdin)
def saved(text):
    with tempfile.NamedTemporaryFile("w", delete=False) as file: file.write(text)
    return file.name
tls = given.get("tls")
options = dict(host=given["host"], port=given.get("port", 6379), username=given.get("username"), password=given.get("password"))
if tls:
    options.update(ssl=True, ssl_check_hostname=True, ssl_cert_reqs="required", ssl_ca_certs=saved(tls["ca"]))
    if "cert" in tls: options.update(ssl_certfile=saved(tls["cert"]), ssl_keyfile=saved(tls["key"]))
try:
    client = (redis.RedisCluster if given["isCluster"] else redis.Redis)(decode_responses=True, socket_timeout=10, **options)
    print(json.dumps(eval(given["expression"])))
except Exception as error:
    print(json.dumps(f"{type(error).__name__}: {error}"))`;

/** Sets 100 keys, which are on every shard, and counts those that it reads back. */
export const roundTrip = "sum(client.set(f'py-{i}', i) and client.get(f'py-{i}') == str(i) for i in range(100))";

/**
 * Starts the pod, and resolves to a function that evaluates an expression with `client`. An exception gives its text.
 * With `isOutside` the pod is in the node's network, and cannot resolve the cluster's names.
 */
export async function startRedisPy(
  redkey: RedkeyFixture,
  { isOutside = false } = {},
): Promise<(client: PythonClient, expression: string) => Promise<unknown>> {
  const name = unique("python");
  const overrides = JSON.stringify({ spec: { hostNetwork: isOutside, terminationGracePeriodSeconds: 0 } });
  await redkey.kubectl(
    "run",
    name,
    `--image=${redisPyImageName}`,
    `--overrides=${overrides}`,
    "--",
    "-c",
    "import signal; signal.pause()",
  );
  await redkey.kubectl("wait", `pod/${name}`, "--for=condition=Ready", "--timeout=120s");
  return async (client, expression) => {
    const exec = ["-n", redkey.namespace, "exec", "-i", name, "--", "python", "-c", prelude];
    return JSON.parse(await kubectl(exec, { input: JSON.stringify({ ...client, expression }) }));
  };
}
