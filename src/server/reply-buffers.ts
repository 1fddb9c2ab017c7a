/** Buffers for replies. A busy connection's are used again, to spare V8 the collections that new ones cause. */
const POOLED_BYTES_MIN = 16 << 10;
const POOLED_BYTES = 64 << 10;
const POOLED_COUNT_MAX = 128;

const pooled = new WeakSet<ArrayBufferLike>();
const idle: ArrayBuffer[] = [];

export function copyOfReplies(bytes: Uint8Array): Buffer {
  if (bytes.length < POOLED_BYTES_MIN || bytes.length > POOLED_BYTES) return Buffer.from(bytes);
  const memory = idle.pop() ?? Buffer.allocUnsafeSlow(POOLED_BYTES).buffer;
  pooled.add(memory);
  const copy = Buffer.from(memory, 0, bytes.length);
  copy.set(bytes);
  return copy;
}

/** The memory that a copy keeps from being freed. */
export const footprintOf = (bytes: Buffer): number =>
  bytes.length < POOLED_BYTES_MIN ? bytes.length : bytes.buffer.byteLength;

/** Takes back a copy that nothing will read again. One that never comes back is simply collected. */
export function recycleReplies(bytes: Buffer): void {
  if (bytes.length >= POOLED_BYTES_MIN && pooled.delete(bytes.buffer) && idle.length < POOLED_COUNT_MAX) {
    idle.push(bytes.buffer as ArrayBuffer);
  }
}
