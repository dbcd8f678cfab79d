/** MinIO as a pod, for a Redkey's backups. */

import type { S3Settings } from "../../../src/modules/redkey/api/backup-schema.ts";
import { minioImageName } from "../../../tools/image/redis.ts";
import { kubectl } from "../cluster/cluster.ts";
import { quietMinio } from "./minio.ts";
import type { RedkeyFixture } from "./redkey-fixture.ts";

const credentials = { AWS_ACCESS_KEY_ID: "keelson", AWS_SECRET_ACCESS_KEY: "a secret key" };
const bucket = "backups";

export class ObjectStore {
  readonly #host: RedkeyFixture;

  private constructor(host: RedkeyFixture) {
    this.#host = host;
  }

  /** In the namespace of `host`. */
  static async start(host: RedkeyFixture): Promise<ObjectStore> {
    const root = {
      MINIO_ROOT_USER: credentials.AWS_ACCESS_KEY_ID,
      MINIO_ROOT_PASSWORD: credentials.AWS_SECRET_ACCESS_KEY,
    };
    const labels = { app: "minio" };
    const container = {
      name: "minio",
      image: minioImageName,
      command: ["/bin/busybox", "sh", "-c", `/bin/busybox mkdir -p /data/${bucket} && exec minio server --quiet /data`],
      env: Object.entries({ ...quietMinio, ...root, HOME: "/data" }).map(([name, value]) => ({ name, value })),
      volumeMounts: [{ name: "data", mountPath: "/data" }],
      readinessProbe: { httpGet: { path: "/minio/health/ready", port: 9000 }, periodSeconds: 1 },
    };
    const metadata = { namespace: host.namespace, name: "minio", labels };
    const items = [
      {
        apiVersion: "v1",
        kind: "Pod",
        metadata,
        spec: { containers: [container], volumes: [{ name: "data", emptyDir: {} }] },
      },
      { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports: [{ port: 9000 }] } },
    ];
    await kubectl(["create", "-f", "-"], { input: JSON.stringify({ apiVersion: "v1", kind: "List", items }) });
    await host.kubectl("wait", "pod/minio", "--for=condition=Ready", "--timeout=120s");
    return new ObjectStore(host);
  }

  /** Puts the credentials into the Redkey's namespace, and resolves to the field `s3`. */
  async settingsFor(redkey: RedkeyFixture): Promise<S3Settings> {
    await redkey.storeSecret("s3", credentials);
    return { endpoint: `http://minio.${this.#host.namespace}.svc:9000`, bucket, secret: "s3" };
  }

  /** The folders of the backups that have a manifest. */
  async paths(): Promise<string[]> {
    const found = await this.#run("find", `/data/${bucket}`, "-name", "manifest.json");
    return [...found.matchAll(/^\/data\/[^/]+\/(.+)\/manifest\.json$/gm)].map(([, path = ""]) => path).sort();
  }

  async remove(key: string): Promise<void> {
    await this.#run("rm", "-r", `/data/${bucket}/${key}`);
  }

  #run(...command: string[]): Promise<string> {
    return this.#host.kubectl("exec", "minio", "--", "/bin/busybox", ...command);
  }
}
