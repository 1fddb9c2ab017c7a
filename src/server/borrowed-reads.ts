import { Socket, type SocketConstructorOpts } from "node:net";

const READ_BYTES = 64 << 10;
const buffer = Buffer.allocUnsafeSlow(READ_BYTES);

/**
 * Makes an accepted socket read into one buffer that all connections share. `receive` only borrows its chunk.
 *
 * By default each read allocates, and V8 answers that much external memory with full collections: a third of
 * all processor time in the push benchmark. Node offers `onread` only to a socket that is being constructed, so
 * the accepted one, which must still be paused, hands its handle to a new one.
 *
 * A full buffer means that more is waiting. Reading then stops until the next turn of the event loop, or one
 * busy connection would hold up the others and the news that a sync has finished.
 */
export function withBorrowedReads(
  accepted: Socket,
  receive: (chunk: Buffer) => void,
  mayRead: () => boolean,
): Socket {
  const owner = accepted as unknown as { _handle: unknown };
  const readOn = () => mayRead() && socket.resume();
  const callback = (length: number): boolean => {
    receive(buffer.subarray(0, length));
    if (length === READ_BYTES) setImmediate(readOn);
    return length < READ_BYTES;
  };
  const options = { handle: owner._handle, allowHalfOpen: true, onread: { buffer, callback } };
  owner._handle = null;
  const socket = new Socket(options as SocketConstructorOpts);
  // The server counts the accepted socket among its connections.
  return socket.on("close", () => accepted.destroy());
}
