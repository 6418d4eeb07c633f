import { invalid } from "./errors";

const SQUARES = { 1: "1x1", 4: "2x2", 8: "2x4", 16: "4x4", 32: "4x8", 64: "8x8", 128: "8x16", 256: "16x16" };
const EARLY = { 8: "2x2", 32: "4x4", 128: "8x8", 256: "8x16", 512: "16x16" };
const CUBES = {
  ...{ 8: "2x2x1", 16: "2x2x2", 32: "2x2x4", 64: "2x4x4", 128: "4x4x4", 256: "4x4x8" },
  ...{ 512: "4x8x8", 1024: "8x8x8", 1536: "8x8x12", 2048: "8x8x16" },
};

/** Each family's name in `acceleratorConfig`, and the default topology of each size on offer. */
const FAMILIES: Record<string, { type: string; coresPerChip: number; sizes: Record<string, string> }> = {
  v2: { type: "V2", coresPerChip: 2, sizes: EARLY },
  v3: { type: "V3", coresPerChip: 2, sizes: { ...EARLY, 64: "4x8", 1024: "16x32", 2048: "32x32" } },
  v4: { type: "V4", coresPerChip: 2, sizes: { ...CUBES, 4096: "8x16x16" } },
  v5p: { type: "V5P", coresPerChip: 2, sizes: { ...CUBES, 384: "4x4x12" } },
  v5litepod: { type: "V5LITE_POD", coresPerChip: 1, sizes: SQUARES },
  v6e: { type: "V6E", coresPerChip: 1, sizes: SQUARES },
  tpu7x: { type: "TYPE_UNSPECIFIED", coresPerChip: 2, sizes: CUBES },
};

export const TYPES = Object.entries(FAMILIES).flatMap(([name, { sizes }]) =>
  Object.keys(sizes).map((size) => `${name}-${size}`),
);

interface Config {
  type: string;
  topology: string;
}

export interface Accelerator {
  acceleratorType: string;
  acceleratorConfig: Config | null;
  workers: number;
}

/** Both spellings of the hardware that a request names in one of them. */
export function acceleratorOf(acceleratorType: string, config: Config | null | undefined): Accelerator {
  if (acceleratorType && config) throw invalid("Only one of accelerator_type and accelerator_config may be set");
  const [name = "", size = ""] = config
    ? [Object.keys(FAMILIES).find((key) => key !== "tpu7x" && FAMILIES[key]?.type === config.type)]
    : acceleratorType.split("-");
  const family = FAMILIES[name];
  // A test may offer a family that is newer than this table.
  if (!family && /^\w+-\d+$/.test(acceleratorType)) return { acceleratorType, acceleratorConfig: null, workers: 1 };
  const topology = config?.topology ?? family?.sizes[size];
  if (!family || !topology || !/^\d+(x\d+){1,2}(_twisted)?$/.test(topology)) {
    throw invalid(`The accelerator ${acceleratorType || JSON.stringify(config)} was not found in this zone`);
  }
  const chips = topology.split("x").reduce((product, side) => product * parseInt(side), 1);
  return {
    acceleratorType: `${name}-${chips * family.coresPerChip}`,
    acceleratorConfig: { type: family.type, topology },
    workers: family.coresPerChip === 1 && chips <= 8 ? 1 : Math.ceil(chips / 4),
  };
}
