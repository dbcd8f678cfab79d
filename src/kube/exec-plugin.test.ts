import { expect, test } from "vitest";
import { execCredentials } from "./exec-plugin.ts";

const fixed = { cert: "own cert", key: "own key" };

test.each([
  [
    { clientCertificateData: "cert", clientKeyData: "key" },
    { cert: "cert", key: "key" },
  ],
  [{ clientCertificateData: "cert" }, fixed],
  [{ clientKeyData: "key" }, fixed],
])("a certificate and its key come from one place: %j", async (printed, pair) => {
  const output = JSON.stringify({ status: { token: "t", ...printed } });
  const plugin = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: process.execPath,
    args: ["-p", "process.argv[1]", output],
    folder: ".",
  };
  const credentials = execCredentials(plugin, { cluster: {}, ca: undefined, env: {}, fixed });

  expect(await credentials.current()).toEqual({ authorization: "Bearer t", ...pair });
});
