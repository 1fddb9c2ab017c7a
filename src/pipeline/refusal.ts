import { FreshetError } from "../core/errors.js";
import { ExpressionError } from "./lexer.js";

export function refuse(code: string, path: string, reason: string): never {
  throw new FreshetError(code, reason, { path });
}

export function refuseShape(path: string, reason: string): never {
  refuse("invalid_registration", path, reason);
}

/** Runs `work`, giving any fault that it finds in an expression this code and place. */
export function located<T>(code: string, path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
    throw Object.assign(new FreshetError(code, error.message, { path }), { cause: error });
  }
}
