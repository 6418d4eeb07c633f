// Blocks of user and group IDs, and the range that they are cut from, as OpenShift writes them.

/** Consecutive IDs, with `end` included. */
export interface Block {
  start: number;
  end: number;
}

export interface UidRange extends Block {
  blockSize: number;
}

const HIGHEST_ID = 2 ** 32 - 1;
/** Kubernetes refuses a pod that asks for a higher user or group. */
export const HIGHEST_POD_ID = 2 ** 31 - 1;

const sizeOf = ({ start, end }: Block): number => end - start + 1;

function isSound(block: Block): boolean {
  return block.start <= block.end && block.end <= HIGHEST_ID && sizeOf(block) <= HIGHEST_ID;
}

function blockOf([, first, separator, second]: RegExpMatchArray): Block {
  const start = Number(first);
  return { start, end: separator === "/" ? start + Number(second) - 1 : Number(second) };
}

/** `start/size` or `start-end`. */
export function parseBlock(text: string): Block | undefined {
  const match = /^(\d+)([/-])(\d+)$/.exec(text);
  const block = match && blockOf(match);
  return block && isSound(block) ? block : undefined;
}

/** Blocks joined by commas. */
export function parseBlocks(text: string): Block[] | undefined {
  const blocks = text.split(",").map(parseBlock);
  return blocks.every((block) => block !== undefined) ? blocks : undefined;
}

/** The block that OpenShift takes a text for: it skips blanks before a number, and whatever follows the second. */
export function leadingBlock(text: string = ""): Block | undefined {
  const pattern = text.includes("/") ? /^ *\d+\/ *\d+/ : /^ *\d+- *\d+/;
  return parseBlock(pattern.exec(text)?.[0].replaceAll(" ", "") ?? "");
}

/** Every block that a text could be taken to mean. OpenShift honours much that `parseBlocks` refuses. */
export function blocksMentioned(text: string = ""): Block[] {
  return [...text.matchAll(/(\d+)\s*([/-])\s*(\d+)/g)].map(blockOf).filter(({ start, end }) => start <= end);
}

export function formatBlock(block: Block): string {
  return `${block.start}/${sizeOf(block)}`;
}

export function containsId({ start, end }: Block, id: number): boolean {
  return start <= id && id <= end;
}

export function overlap(a: Block, b: Block): boolean {
  return a.start <= b.end && b.start <= a.end;
}

/** `first-last/blockSize`. Like OpenShift, it refuses a range of exactly one block. */
export function parseUidRange(text: string): UidRange | undefined {
  const [, start = NaN, end = NaN, blockSize = NaN] = (/^(\d+)-(\d+)\/(\d+)$/.exec(text) ?? []).map(Number);
  const range = { start, end, blockSize };
  return isSound(range) && blockSize > 0 && end - start >= blockSize ? range : undefined;
}

export function formatUidRange({ start, end, blockSize }: UidRange): string {
  return `${start}-${end}/${blockSize}`;
}

export function blockCount(range: UidRange): number {
  return Math.floor(sizeOf(range) / range.blockSize);
}

export function blockAt(range: UidRange, index: number): Block {
  const start = range.start + index * range.blockSize;
  return { start, end: start + range.blockSize - 1 };
}

/** Only a block that the range itself could hand out has an index. */
export function indexOf(range: UidRange, block: Block): number | undefined {
  const index = (block.start - range.start) / range.blockSize;
  const fits = block.start >= range.start && block.end <= range.end && sizeOf(block) === range.blockSize;
  return fits && Number.isInteger(index) ? index : undefined;
}

/** The indexes `from` up to but not including `to`, whose blocks share an ID with `block`. */
export function spanOf(range: UidRange, block: Block): { from: number; to: number } {
  const from = Math.max(0, Math.floor((block.start - range.start) / range.blockSize));
  const to = Math.min(blockCount(range), Math.floor((block.end - range.start) / range.blockSize) + 1);
  return { from, to: Math.max(from, to) };
}

export function indexesTouched(range: UidRange, block: Block): number[] {
  const { from, to } = spanOf(range, block);
  return Array.from({ length: to - from }, (_, step) => from + step);
}
