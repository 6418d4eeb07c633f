// What is known about TPU hardware. Google adds types, so what is missing here is unknown and not wrong.

interface Family {
  /** Its name in `acceleratorConfig.type`. */
  configType?: string;
  /** The number in a type's name counts cores. */
  coresPerChip: 1 | 2;
  dimensions: 2 | 3;
  /** The default topology of each size. */
  sizes: Record<number, string | undefined>;
}

const SQUARES = { 1: "1x1", 4: "2x2", 8: "2x4", 16: "4x4", 32: "4x8", 64: "8x8", 128: "8x16", 256: "16x16" };
const CUBES = {
  ...{ 8: "2x2x1", 16: "2x2x2", 32: "2x2x4", 64: "2x4x4", 128: "4x4x4", 256: "4x4x8" },
  ...{ 512: "4x8x8", 1024: "8x8x8", 1536: "8x8x12", 2048: "8x8x16" },
};
const withoutTopology = (...sizes: number[]): Family["sizes"] =>
  Object.fromEntries(sizes.map((size) => [size, undefined]));
const TWISTED = ["4x4x8", "4x8x8", "8x8x16", "8x16x16"].map((shape) => `${shape}_twisted`);
const V2_SIZES = { 8: "2x2", ...withoutTopology(32, 128, 256, 512) };
const V5P_SIZES = withoutTopology(...Array.from({ length: 140 }, (_, index) => (index + 1) * 128));

const FAMILIES = new Map<string, Family>([
  ["v2", { configType: "V2", coresPerChip: 2, dimensions: 2, sizes: V2_SIZES }],
  [
    "v3",
    { configType: "V3", coresPerChip: 2, dimensions: 2, sizes: { ...V2_SIZES, ...withoutTopology(64, 1024, 2048) } },
  ],
  ["v4", { configType: "V4", coresPerChip: 2, dimensions: 3, sizes: { ...CUBES, 4096: "8x16x16" } }],
  ["v5p", { configType: "V5P", coresPerChip: 2, dimensions: 3, sizes: { ...V5P_SIZES, ...CUBES, 384: "4x4x12" } }],
  ["v5litepod", { configType: "V5LITE_POD", coresPerChip: 1, dimensions: 2, sizes: SQUARES }],
  ["v6e", { configType: "V6E", coresPerChip: 1, dimensions: 2, sizes: SQUARES }],
  ["tpu7x", { coresPerChip: 2, dimensions: 3, sizes: { ...V5P_SIZES, ...withoutTopology(8, 16, 32, 64) } }],
]);

export interface Hardware {
  acceleratorType?: string;
  acceleratorConfig?: { type: string; topology: string };
}

const sidesOf = (topology: string): number[] => topology.split("x").map((side) => parseInt(side));
const chipsIn = (topology: string): number => sidesOf(topology).reduce((product, side) => product * side, 1);

function familyOfConfig(type: string): [string, Family] | undefined {
  return [...FAMILIES].find(([, { configType }]) => configType === type);
}

function parse(type: string | undefined): { name: string; family?: Family; size: number } {
  const [, name = "", size] = /^(.+)-(\d+)$/.exec(type ?? "") ?? [];
  return { name, family: FAMILIES.get(name), size: Number(size) };
}

/** The `acceleratorType` that has this family and as many chips. */
export function acceleratorTypeOfConfig({
  type,
  topology,
}: NonNullable<Hardware["acceleratorConfig"]>): string | undefined {
  const [name, family] = familyOfConfig(type) ?? [];
  return family && `${name}-${chipsIn(topology) * family.coresPerChip}`;
}

export function acceleratorTypeOf({ acceleratorType, acceleratorConfig }: Hardware): string | undefined {
  return acceleratorType || (acceleratorConfig && acceleratorTypeOfConfig(acceleratorConfig));
}

export function defaultTopology(type: string | undefined): string | undefined {
  const { family, size } = parse(type);
  return family?.sizes[size];
}

/** The chips, and the VMs that they are spread over. `undefined` for a family that is not known. */
export function sizeOf(hardware: Hardware): { chips: number; workers: number } | undefined {
  const { family, size } = parse(acceleratorTypeOf(hardware));
  if (!family) return undefined;
  const chips = size / family.coresPerChip;
  return { chips, workers: family.coresPerChip === 1 && chips <= 8 ? 1 : Math.ceil(chips / 4) };
}

export function isKnownType(type: string): boolean {
  const { family, size } = parse(type);
  return family !== undefined && size in family.sizes;
}

/** Known types that may have been meant: those of the same family, or else one of each. */
export function suggestTypes(type: string): string[] {
  const { name, family } = parse(type.toLowerCase().replace(/^v5e-/, "v5litepod-"));
  const sizes = Object.keys(family?.sizes ?? {});
  if (sizes.length > 0) return sizes.map((size) => `${name}-${size}`);
  return [...FAMILIES].flatMap(([other, { configType }]) => (configType ? [`${other}-8`] : []));
}

/** Why a family cannot have a topology: a clause that follows "but", then the way out. */
export function findTopologyProblem(type: string, topology: string): string | undefined {
  const [, family] = familyOfConfig(type) ?? [];
  if (!family) return undefined;
  const sides = sidesOf(topology);
  if (sides.length !== family.dimensions) {
    return `a ${type} topology has ${family.dimensions} dimensions. Write one such as "${family.sizes[8]}".`;
  }
  if (topology.endsWith("_twisted") && !TWISTED.includes(topology)) {
    return `only ${TWISTED.join(", ")} are offered twisted. Use one of them, or remove "_twisted".`;
  }
  const offered = Object.values(family.sizes).filter((shape) => shape !== undefined);
  if (family.dimensions === 3 && chipsIn(topology) >= 64) {
    if (sides.every((side) => side % 4 === 0)) return undefined;
    return `from 64 chips up each side of a ${type} topology is a multiple of 4. Write one such as "4x4x4" or "4x4x8".`;
  }
  const hasFixedShapes = family.dimensions === 3 || family.coresPerChip === 1;
  if (!hasFixedShapes || offered.includes(topology)) return undefined;
  return `${type} has no such slice. Use one of ${offered.join(", ")}.`;
}
