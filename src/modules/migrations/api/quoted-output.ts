/** With `--migration-log-tail`, the message about a failed migration ends with this, and then with the pod's output. */
export const outputIntroduction = ". It ends: ";

/** That output was masked without knowing any Secret's value, so it may still hold one. */
export function withoutQuotedOutput(message: string): string {
  return message.split(outputIntroduction, 1)[0] ?? "";
}
