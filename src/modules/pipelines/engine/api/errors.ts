/** The whole controller fails: its pipeline does not compile, or it has reached a limit on all its rows together. */
export class PipelineError extends Error {
  override readonly name = "PipelineError";
  /** Such as `pipeline[1].@project.metadata.name`. The message starts with it, unless it is empty. */
  readonly location: string;

  constructor(location: string, problem: string, options?: ErrorOptions) {
    super(location === "" ? problem : `${location}: ${problem}`, options);
    this.location = location;
  }
}

/**
 * One row fails. Rows may hold decoded Secrets, so `problem` names types and never a value or a key that came from
 * data, and no `cause` is kept.
 */
export class EvaluationError extends Error {
  override readonly name = "EvaluationError";
  readonly location: string;

  constructor(location: string, problem: string) {
    super(location === "" ? problem : `${location}: ${problem}`);
    this.location = location;
  }
}

/** One row fails because it is too large, too deep or too much work. No predicate turns this into false. */
export class RowLimitError extends EvaluationError {}
