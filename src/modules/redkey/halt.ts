/** Nothing more is done until the cause is gone, or a newer revision comes. The message never holds a password. */
export class Halt extends Error {
  override readonly name = "Halt";
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}
