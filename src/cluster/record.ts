/**
 * The value of a Kafka record in the data and control topics. Numbers are big-endian.
 *
 *     [u8 format] [u32 registry version] [u48 writer] [u48 sequence] [request frames]
 *
 * The version is the one that the frames were checked against. The writer is a random number for each run of each
 * node, and its sequence grows within a partition, so a record that Kafka got twice is known by it. A record with
 * no frames only brings a partition's registry and time up to date.
 */
import { FreshetError } from "../core/errors.js";

const FORMAT = 1;
const ID_BYTES = 6;

const enum At {
  Version = 1,
  Writer = 5,
  Sequence = 11,
  Frames = 17,
}

export interface RecordHeader {
  version: number;
  writer: number;
  sequence: number;
}

export interface ClusterRecord extends RecordHeader {
  frames: Buffer;
}

export const recordId = ({ writer, sequence }: Omit<RecordHeader, "version">): string =>
  `${writer}.${sequence}`;

export function encodeRecord({ version, writer, sequence }: RecordHeader, frames: Uint8Array[]): Buffer {
  const header = Buffer.allocUnsafe(At.Frames);
  header[0] = FORMAT;
  header.writeUInt32BE(version, At.Version);
  header.writeUIntBE(writer, At.Writer, ID_BYTES);
  header.writeUIntBE(sequence, At.Sequence, ID_BYTES);
  return Buffer.concat([header, ...frames]);
}

export function decodeRecord(value: Buffer): ClusterRecord {
  if (value.length < At.Frames || value[0] !== FORMAT) {
    throw new FreshetError("data_too_new", "a record was written by a newer Freshet, or by another program", {
      status: 500,
    });
  }
  return {
    version: value.readUInt32BE(At.Version),
    writer: value.readUIntBE(At.Writer, ID_BYTES),
    sequence: value.readUIntBE(At.Sequence, ID_BYTES),
    frames: value.subarray(At.Frames),
  };
}
