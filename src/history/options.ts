/** What the library's functions take and give. It holds only types, so that the client loads none of the rest. */
import type { DateOrder, DecimalMark, Format, TimeUnit } from "../files/types.js";

/** Files of events, by event. Rows of one millisecond keep the order of the files here, and of their lines. */
export type EventFiles =
  | Readonly<Record<string, string | readonly string[]>>
  | readonly (readonly [event: string, file: string])[];

export interface Progress {
  /** Rows are read and sorted, then replayed. With labels, the results are then written in the labels' order. */
  phase: "reading" | "replaying" | "writing";
  /** How many rows this phase has done. */
  rows: number;
  /** How much of this phase is done, from 0 to 1; undefined while reading a pipe. */
  fraction: number | undefined;
}

export interface HistoryOptions {
  /** The file's column for a field whose own name it lacks, by `field`, `Event.field` or `labels.field`. */
  columns?: Readonly<Record<string, string>> | undefined;
  /** These settle what a file leaves ambiguous. */
  format?: Format;
  dateOrder?: DateOrder;
  decimal?: DecimalMark;
  timeUnit?: TimeUnit;
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Stops the job, which then leaves nothing behind. */
  signal?: AbortSignal;
}

export interface TrainingSetOptions extends HistoryOptions {
  /** The history: either files, or a data directory whose retained events are used. */
  events?: EventFiles | undefined;
  dataDir?: string | undefined;
  /** The column that holds each row's time. For retained events it names that column, "time" by default. */
  time?: string | undefined;
  /** A file with a time and key columns. Each of its rows, and not each event, becomes a row. */
  labels?: string | undefined;
  /** The labels' time column, if it is not `time`. */
  labelTime?: string | undefined;
  /** Whether a row sees its own event, and a label the events of its own millisecond. "before" by default. */
  read?: "before" | "after" | undefined;
  /** A path that ends in .parquet, .csv or .jsonl; the last two may add .gz. */
  out: string;
  /** Keeps CSV text that a spreadsheet would run as a formula, such as `=1+1`, without an apostrophe before it. */
  verbatim?: boolean | undefined;
}

export interface Replayed {
  /** How many events were applied, and how many more were left out as repeats of a dedupe id. */
  events: number;
  duplicates: number;
  /** What a person should know about the result. */
  notes: string[];
}

export interface TrainingSet extends Replayed {
  rows: number;
  columns: { name: string; type: string }[];
  /** Where the time went: reading and sorting, the engine, and what writing added to that. */
  seconds: { reading: number; engine: number; writing: number };
}

export interface ImportOptions extends HistoryOptions {
  events: EventFiles;
  /** The column that holds each row's time. */
  time: string;
  /** A directory that holds no data. It is made if it is missing. */
  dataDir: string;
  /** Moves all times by the same amount, so that the last event is now. */
  endNow?: boolean | undefined;
}

export interface Imported extends Replayed {
  /** How many entities each table has. */
  entities: Record<string, number>;
  /** The time of the last event, in epoch milliseconds. */
  until: number;
}
