/**
 * A pack's own refusal. Throw it to fail the call; nothing that it would have proposed happens.
 * Any other exception is a fault in the pack, which the host reports with its stack.
 */
export class Failure extends Error {
  /** For programs, in snake case. The caller sees it as `pack_error_code`. */
  readonly code: string;
  /** What to do about it. */
  readonly hint: string;

  constructor(code: string, message: string, hint: string) {
    super(message);
    this.code = code;
    this.hint = hint;
  }

  /** The caller's input makes no sense: the code is `invalid_argument`. */
  static invalid(message: string, hint: string): Failure {
    return new Failure("invalid_argument", message, hint);
  }
}
