/**
 * Turns the S3 library's errors into Keelson's. The endpoint is a URL that a user chose, and the library's errors quote
 * its replies. So only the status and the error code are kept, and the original is not kept as the cause.
 */
import { BlockedError } from "../../api/blocked-error.ts";
import { codeOf } from "../transfer/chunks.ts";

/** The file or the upload is not there. */
export class NotInBucket extends Error {
  override readonly name = "NotInBucket";
}

const transientCodes = /^(RequestTimeout|SlowDown\w*|OperationAborted|BadDigest|IncompleteBody|InternalError)$/;
const untrustedCodes = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|INVALID_CA|INVALID_PURPOSE/;
const notS3 = "check that the endpoint is the address of an S3 API";

const fixes: readonly (readonly [RegExp, string])[] = [
  [/^NoSuchBucket$|^InvalidBucketName$/, "create the bucket, or correct its name"],
  [/^InvalidAccessKeyId$|^SignatureDoesNotMatch$|Token/, "correct the credentials in the Secret"],
  [/Redirect$|Region|^AuthorizationHeaderMalformed$|LocationConstraint/, "set the bucket's region"],
  [/^RequestTimeTooSkewed$/, "correct the clock of Keelson's node or of the endpoint"],
  [/Quota|StorageFull/, "make room in the bucket"],
  [/^InvalidObjectState$/, "bring the backup's files back from archive storage"],
  [/^AccessDenied$/, "check the credentials, and allow them this in the bucket's policy"],
];

/** `action` is such as `read s3://bucket/path/manifest.json`. */
export function storageError(error: unknown, action: string): Error {
  const status = statusOf(error);
  const networkCode = codeOf(error);
  const refused = (cause: string, fix: string): Error =>
    new BlockedError("StorageRefused", `cannot ${action}: ${cause}; ${fix}`);
  if (networkCode !== undefined && untrustedCodes.test(networkCode)) {
    const fix = "give its authority's certificate, and use a host name that its certificate has";
    return refused(`the endpoint's certificate is not trusted (${networkCode})`, fix);
  }
  if (networkCode !== undefined && /^(EPROTO$|ERR_SSL_WRONG_VERSION|HPE_|REPLY_TOO_LONG$)/.test(networkCode))
    return refused(`the endpoint does not answer as S3 does (${networkCode})`, `${notS3}, and its scheme and port`);
  if (networkCode === "ERR_INVALID_CHAR")
    return refused("the credentials have a character that HTTP forbids", "remove any line break from the Secret");
  if (status === undefined) {
    const isMisconfigured = networkCode === undefined || networkCode.startsWith("ERR_INVALID");
    if (!isMisconfigured || (error instanceof Error && error.name === "TimeoutError"))
      return new Error(`cannot ${action}: the connection to the endpoint failed (${networkCode ?? "ETIMEDOUT"})`);
    return refused("no request can be made", "check the endpoint's URL, the region and the bucket's name");
  }

  const name = error instanceof Error && "Code" in error ? error.Code : undefined;
  const code = typeof name === "string" && /^[A-Za-z][A-Za-z0-9]{0,63}$/.test(name) ? name : "";
  const cause = `the endpoint answered ${status} ${code}`.trimEnd();
  if (code === "NoSuchKey" || code === "NoSuchUpload") return new NotInBucket(`cannot ${action}: ${cause}`);
  const isBusy = [408, 429, 499].includes(status) || (status >= 500 && status !== 501 && status !== 507);
  if (isBusy || transientCodes.test(code)) return new Error(`cannot ${action}: ${cause}`);
  const otherwise = code === "" ? notS3 : "check the endpoint, the bucket and the credentials";
  return refused(cause, fixes.find(([codes]) => codes.test(code))?.[1] ?? otherwise);
}

function statusOf(error: unknown): number | undefined {
  type Failed = { readonly $metadata?: { httpStatusCode?: number }; readonly $response?: { statusCode?: number } };
  const { $metadata, $response } = (error ?? {}) as Failed;
  return $metadata?.httpStatusCode ?? $response?.statusCode;
}
