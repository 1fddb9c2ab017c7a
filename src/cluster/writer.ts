/** Appends frames to one Kafka partition, in order. Whatever comes while one record is on its way shares the next. */
import { randomBytes } from "node:crypto";
import { notReady, unknownOutcome } from "./errors.js";
import type { KafkaError } from "./kafka/link.js";
import type { Topic } from "./kafka/topic.js";
import { encodeRecord, recordId } from "./record.js";
import { endOfTurn } from "./turns.js";

export interface Committed {
  id: string;
  offset: number;
}

/** Where some frames went: their record, and how many frames come before them in it. */
export interface Placement {
  record: Committed;
  skipped: number;
}

interface Entry {
  version: number;
  frames: Uint8Array;
  count: number;
  deadline: number;
  resolve(placement: Placement): void;
  reject(error: Error): void;
}

/** Entries stop joining a record at either of these. A single one may be larger. */
const RECORD_BYTES = 1 << 20;
const RECORD_FRAMES = 4096;

export class Writer {
  private readonly topic: Topic;
  private readonly partition: number;
  private readonly id = randomBytes(6).readUIntBE(0, 6);
  private sequence = 0;
  private readonly queue: Entry[] = [];
  private isWriting = false;

  constructor(topic: Topic, partition: number) {
    this.topic = topic;
    this.partition = partition;
  }

  /** Resolves once `count` frames are committed. It rejects with `not_ready` only if they never will be. */
  append(version: number, frames: Uint8Array, count: number, deadline: number): Promise<Placement> {
    return new Promise((resolve, reject) => {
      this.queue.push({ version, frames, count, deadline, resolve, reject });
      if (!this.isWriting) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.isWriting = true;
    await endOfTurn();
    while (this.queue.length > 0) {
      const entries = this.takeRecord();
      try {
        const record = await this.commit(entries);
        let skipped = 0;
        for (const entry of entries) {
          entry.resolve({ record, skipped });
          skipped += entry.count;
        }
      } catch (error) {
        for (const entry of entries) entry.reject(error as Error);
        const { message } = error as Error;
        while (this.queue[0]?.deadline < performance.now())
          this.queue.shift()!.reject(notReady(`an earlier write is stuck (${message})`));
      }
    }
    this.isWriting = false;
  }

  private takeRecord(): Entry[] {
    const { queue } = this;
    const bytesMax = Math.min(RECORD_BYTES, this.topic.settings.recordBytesMax);
    let bytes = 0;
    let count = 0;
    const end = queue.findIndex((entry, index) => {
      bytes += entry.frames.length;
      count += entry.count;
      return index > 0 && (entry.version !== queue[0].version || bytes > bytesMax || count > RECORD_FRAMES);
    });
    return queue.splice(0, end < 0 ? queue.length : end);
  }

  /** Sending a record again is safe, since followers skip a sequence number that they have passed. */
  private async commit(entries: Entry[]): Promise<Committed> {
    const [{ version, deadline }] = entries;
    const header = { version, writer: this.id, sequence: ++this.sequence };
    const value = encodeRecord(
      header,
      entries.map(({ frames }) => frames),
    );
    for (let isUnsent = true; ; await this.topic.brokers.backOff()) {
      try {
        return { id: recordId(header), offset: (await this.topic.append(this.partition, value)).offset };
      } catch (error) {
        isUnsent &&= (error as KafkaError).isUnsent;
        if (performance.now() < deadline) continue;
        const reason = `Kafka did not commit it in time (${(error as Error).message})`;
        throw isUnsent ? notReady(reason) : unknownOutcome(reason);
      }
    }
  }
}
