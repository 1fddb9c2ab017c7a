import { beginFrame, endFrame, type Format, type Opcode } from "../../codec/frame.js";
import type { Sink } from "../../codec/sink.js";
import { FreshetError } from "../../core/errors.js";
import type { CallOptions, Pipeline } from "../app.js";

/** One kind of request: how it is written, and how its reply, which is always JSON, is read. */
export interface Command<Input = unknown, Result = unknown> {
  readonly opcode: Opcode;
  readonly format: Format;
  write(sink: Sink, input: Input): void;
  read(bytes: Uint8Array, start: number, end: number, input: Input): Result;
  /** Whether sending this twice does no more than sending it once. */
  isRepeatable(input: Input): boolean;
  /** Present if that depends on the server: whether its pipeline makes it so for `withinMs`. */
  readonly confirmRepeatable?: (pipeline: Pipeline, withinMs: number) => boolean;
}

/** Carries commands to an engine. A call throws if it is refused at once; otherwise its promise settles. */
export interface Transport {
  call<Input, Result>(command: Command<Input, Result>, input: Input, options?: CallOptions): Promise<Result>;
  close(): Promise<void>;
}

export const closedError = (): FreshetError => new FreshetError("closed", "this app has been closed");

export class FrameWriter {
  private isWriting = false;

  constructor(private readonly bytesMax: number) {}

  /** Appends a request's frame, or throws and leaves nothing of it. */
  write<Input>(sink: Sink, command: Command<Input>, input: Input): void {
    if (this.isWriting) throw new TypeError("a getter on an event cannot call the app that is pushing it");
    const start = beginFrame(sink, command.opcode, command.format);
    this.isWriting = true;
    try {
      command.write(sink, input);
      if (sink.at - start > this.bytesMax) throw this.tooLarge(sink.at - start);
      endFrame(sink, start);
    } catch (error) {
      sink.at = start;
      throw error;
    } finally {
      this.isWriting = false;
    }
  }

  private tooLarge(size: number): FreshetError {
    const message = `the request takes ${size} bytes and the limit is ${this.bytesMax}; send less in one call`;
    return new FreshetError("frame_too_large", message, { status: 413 });
  }
}
