type Report = (fields: { kind: string } & Record<string, unknown>, message: string) => void;

/** Where operational news goes. It is never given an event's values or a token. */
export interface Reporter {
  info: Report;
  warn: Report;
  error: Report;
}

export const silent: Reporter = { info() {}, warn() {}, error() {} };
