import { messageOf } from "../../formats/text.ts";
import { ApiError } from "../../kube/errors.ts";
import { summarize } from "../../kube/refusal.ts";

/** Why a write of a custom object failed. The words of validation, or of a webhook, could quote its values. */
export function refusalText(error: unknown): string {
  if (!(error instanceof ApiError)) return messageOf(error);
  const { answer, fields, deniedBy } = summarize(error);
  // These name a right or a namespace, and no value.
  if (deniedBy !== undefined || error.code === 404) return messageOf(error);
  const [, judge] =
    /((?:webhook|ValidatingAdmissionPolicy) ["'][\w.-]+["'])(?: denied| with binding|: )/.exec(error.message) ?? [];
  return `${answer}${fields && ` for ${fields}`}${judge ? `, because of the ${judge}` : ""}`;
}
