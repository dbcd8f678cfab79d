import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { Readable } from "node:stream";
import { S3Client } from "@aws-sdk/client-s3";
import type { Bucket } from "../transfer/types.ts";

/** Far more than a page of a listing takes. */
const maxReplyBytes = 8 * 2 ** 20;

/**
 * A client that uses only what `bucket` gives it. Every setting that the library would otherwise look for in the
 * environment, in the home folder or in instance metadata is set here.
 */
export function createS3Client({ endpoint, region, accessKeyId, secretAccessKey, sessionToken, ca }: Bucket): S3Client {
  // This version supports Node.js 20, but would print a notice that later ones will not.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const client = new S3Client({
    endpoint,
    region: region || "us-east-1",
    credentials: { accessKeyId, secretAccessKey, sessionToken },
    forcePathStyle: endpoint !== undefined,
    requestHandler: {
      httpAgent: new HttpAgent({ keepAlive: true }),
      httpsAgent: new HttpsAgent({ keepAlive: true, ca, rejectUnauthorized: true }),
    },
    // Many S3-compatible stores know neither the newer checksum headers nor `Expect`.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    expectContinueHeader: false,
    ignoreConfiguredEndpointUrls: true,
    defaultsMode: "legacy",
    retryMode: "standard",
    maxAttempts: 4,
    authSchemePreference: [],
    sigv4aSigningRegionSet: ["*"],
    disableS3ExpressSessionAuth: true,
    useArnRegion: false,
    useDualstackEndpoint: false,
    useFipsEndpoint: false,
    userAgentAppId: "keelson",
    // The library's warnings go to the console, and may quote a reply.
    logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
  });
  client.middlewareStack.add(
    (next, { commandName }) =>
      async (request) => {
        const result = await next(request);
        const response = result.response as { readonly statusCode: number; body: Readable };
        if (commandName !== "GetObjectCommand" || response.statusCode >= 300)
          response.body = await bounded(response.body);
        return result;
      },
    { step: "deserialize", priority: "low", name: "boundReplies" },
  );
  return client;
}

/** The library reads every reply but a file's contents into memory, however long it is. */
async function bounded(body: Readable): Promise<Readable> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxReplyBytes) throw Object.assign(new Error("the reply is too long"), { code: "REPLY_TOO_LONG" });
    chunks.push(chunk);
  }
  return Readable.from(chunks, { objectMode: false });
}

function ignore(): void {}
