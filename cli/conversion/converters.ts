import type { Converter } from "../../provider/framework/commands/convert";
import { converters as baremetal } from "../../provider/resources/baremetal-machine/cli";
import { converters as machinePool } from "../../provider/resources/machine-pool/cli";
import { converters as namespaceSecurity } from "../../provider/resources/namespace-security/cli";
import { converters as queue } from "../../provider/resources/queue/cli";
import { converters as tpu } from "../../provider/resources/tpu/cli";

export const converters: readonly Converter[] = [...machinePool, ...baremetal, ...tpu, ...queue, ...namespaceSecurity];

export function converterOf({ className }: { className: string }): Converter | undefined {
  return converters.find((converter) => converter.className === className);
}
