import { expect, test } from "vitest";
import { execCredentials } from "./exec-plugin.ts";

test.each([
  [
    { clientCertificateData: "cert", clientKeyData: "key" },
    { cert: "cert", key: "key" },
  ],
  [{ clientCertificateData: "cert" }, {}],
  [{ clientKeyData: "key" }, {}],
])("a certificate is used only with its key: %j", async (printed, pair) => {
  const output = JSON.stringify({ status: { token: "t", ...printed } });
  const plugin = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: process.execPath,
    args: ["-p", "process.argv[1]", output],
    folder: ".",
  };
  const credentials = execCredentials(plugin, { cluster: {}, ca: undefined, env: {} });

  expect(await credentials.current()).toEqual({ authorization: "Bearer t", ...pair });
});
