// etcd's gateway sends a snapshot as one JSON object a line, each with a part of it and the number of bytes to come.
import { FleetError } from "../../../common/errors";
import { DIGEST_BYTES, type Snapshot } from "./archive";

interface Part {
  bytes: Buffer;
  remaining: number;
}

async function* readParts(text: AsyncIterable<Buffer | string>): AsyncGenerator<Part> {
  let rest = "";
  for await (const chunk of text) {
    const lines = (rest + String(chunk)).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter(Boolean)) {
      const { result } = JSON.parse(line) as { result?: { blob?: string; remaining_bytes?: string } };
      if (!result) throw new FleetError(`etcd gave up the snapshot: ${line.slice(0, 200)}`);
      yield { bytes: Buffer.from(result.blob ?? "", "base64"), remaining: Number(result.remaining_bytes ?? 0) };
    }
  }
}

/** Waits for the first part, which tells the size. */
export async function decodeSnapshot(text: AsyncIterable<Buffer | string>): Promise<Snapshot> {
  const parts = readParts(text);
  const first = await parts.next();
  if (first.done) throw new FleetError("etcd sent no snapshot.");
  const { bytes, remaining } = first.value;
  // The checksum follows in a last part, which `remaining_bytes` does not count.
  const size = bytes.length + remaining + DIGEST_BYTES;
  async function* chunks(): AsyncIterable<Uint8Array> {
    let received = bytes.length;
    yield bytes;
    for await (const part of parts) {
      received += part.bytes.length;
      yield part.bytes;
    }
    if (received !== size) throw new FleetError(`The snapshot ended after ${received} of ${size} bytes.`);
  }
  return { size, chunks: chunks() };
}
