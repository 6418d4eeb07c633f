// Turns parsed YAML into JSON in one pass. The library's own way searches the document for every alias and every key.
import { type Alias, isAlias, isMap, isScalar, isSeq, type Pair, type Scalar, type YAMLMap, type YAMLSeq } from "yaml";
import { type Path, sameJson } from "./json";

/** A value, and where it and its members are written. Aliases share one with their anchor. */
export interface Located {
  value: unknown;
  /** A scalar as it was written. */
  text?: string;
  members?: Map<string, Member>;
  /** About as many characters as it has when its aliases are written out. */
  size: number;
  depth: number;
}

/** `offset` is that of its key, or in a list its own. */
export interface Member {
  offset: number;
  located?: Located;
}

export class InvalidValue extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

/** As much as a file may hold, so aliases that multiply each other are refused before anything reads them. */
const MAX_EXPANDED_MIB = 32;
const MAX_DEPTH = 200;
const PUNCTUATION = 4;

const NO_ANCHOR = "this alias has no anchor before it in its own document. If it is text, put it in quotes.";
const DUPLICATE_KEY = "this key appears twice. Remove one, or put a line of `---` between two objects.";
const LONE_KEY =
  "something between these braces is read as a key with no value. A comma ends a value there, so write numbers as in " +
  "0.5 and 1000, and quote text that has a comma. A colon needs a space after it.";
const OVERRIDDEN_KEY =
  "a `<<` below gives this key another value, which kubectl would take and other programs would not. " +
  "Use one `<<`, above the keys that replace its values.";

const offsetOf = (node: unknown): number => (node as { range?: number[] } | null)?.range?.[0] ?? 0;
const isMergeKey = (key: unknown): boolean => isScalar(key) && key.type === "PLAIN" && key.source === "<<";

/** Reads the documents of one file. `findProblem` judges each key and scalar. */
export class ValueReader {
  /** An anchor is `undefined` while its own value is being read. */
  private readonly anchors = new Map<string, Located | undefined>();
  private expanded = 0;

  constructor(private readonly findProblem: (scalar: Scalar) => string | undefined) {}

  /** Throws `InvalidValue`. */
  readDocument(contents: unknown): Member {
    this.anchors.clear();
    return { offset: offsetOf(contents), located: this.read(contents, 0) };
  }

  private read(node: unknown, depth: number): Located {
    const target = isAlias(node) ? this.readAlias(node) : undefined;
    if (depth + (target?.depth ?? 0) > MAX_DEPTH) {
      throw new InvalidValue(offsetOf(node), `this is nested more than ${MAX_DEPTH} levels deep.`);
    }
    if (target) return target;
    if (!isScalar(node) && !isMap(node) && !isSeq(node)) return { value: null, size: PUNCTUATION, depth: 0 };
    if (node.anchor) this.anchors.set(node.anchor, undefined);
    const located = isScalar(node) ? this.readScalar(node) : this.readCollection(node, depth + 1);
    if (node.anchor) this.anchors.set(node.anchor, located);
    return located;
  }

  private readAlias(alias: Alias): Located {
    const target = this.anchors.get(alias.source);
    if (!target) {
      throw new InvalidValue(
        offsetOf(alias),
        this.anchors.has(alias.source) ? "this alias is inside its own anchor." : NO_ANCHOR,
      );
    }
    this.expanded += target.size;
    if (this.expanded <= MAX_EXPANDED_MIB * 2 ** 20) return target;
    const message = `written out, the aliases up to here would take over ${MAX_EXPANDED_MIB} MiB. Split the file.`;
    throw new InvalidValue(offsetOf(alias), message);
  }

  private readScalar(scalar: Scalar): Located {
    const problem = this.findProblem(scalar);
    if (problem) throw new InvalidValue(offsetOf(scalar), problem);
    const { value, source = "" } = scalar;
    return {
      // JSON has no negative zero.
      value: value === 0 ? 0 : value,
      text: value === null ? undefined : source,
      size: source.length + PUNCTUATION,
      depth: 0,
    };
  }

  private readCollection(node: YAMLMap | YAMLSeq, depth: number): Located {
    const members = isMap(node)
      ? this.readPairs(node, depth)
      : new Map(
          node.items.map((item, index) => [String(index), { offset: offsetOf(item), located: this.read(item, depth) }]),
        );
    const all = [...members];
    const entries = all.map(([key, { located }]) => [key, located?.value] as const);
    return {
      value: isMap(node) ? Object.fromEntries(entries) : entries.map(([, value]) => value),
      members,
      size: all.reduce((sum, [key, { located }]) => sum + key.length + (located?.size ?? 0), PUNCTUATION),
      depth: 1 + all.reduce((most, [, { located }]) => Math.max(most, located?.depth ?? 0), 0),
    };
  }

  private readPairs(map: YAMLMap, depth: number): Map<string, Member> {
    const members = new Map<string, Member>();
    const ownKeys = new Set<string>();
    for (const pair of map.items) {
      const offset = offsetOf(pair.key);
      if (pair.value === null && map.flow) throw new InvalidValue(offset, LONE_KEY);
      if (isMergeKey(pair.key)) {
        this.merge(members, pair, depth);
        continue;
      }
      const key = this.read(pair.key, depth).text ?? "";
      if (ownKeys.has(key)) throw new InvalidValue(offset, DUPLICATE_KEY);
      ownKeys.add(key);
      members.set(key, { offset, located: this.read(pair.value, depth) });
    }
    return members;
  }

  /** Of the objects in a list, the first has the say. */
  private merge(members: Map<string, Member>, pair: Pair, depth: number): void {
    const read = this.read(pair.value, depth);
    const sources = Array.isArray(read.value)
      ? [...(read.members?.values() ?? [])].map(({ located }) => located)
      : [read];
    const merged = new Set<string>();
    for (const source of sources) {
      if (!source?.members || Array.isArray(source.value)) {
        throw new InvalidValue(offsetOf(pair.key), "`<<` takes an object, or a list of objects.");
      }
      for (const [key, member] of source.members) {
        if (merged.has(key)) continue;
        merged.add(key);
        const earlier = members.get(key);
        if (!earlier) members.set(key, member);
        else if (!sameJson(earlier.located?.value, member.located?.value))
          throw new InvalidValue(earlier.offset, OVERRIDDEN_KEY);
      }
    }
  }
}

/** The member at `path`. If it is absent, the offset is that of its nearest ancestor. */
export function locate(root: Member, path: Path): Member {
  return path.reduce<Member>(({ offset, located }, key) => located?.members?.get(String(key)) ?? { offset }, root);
}
