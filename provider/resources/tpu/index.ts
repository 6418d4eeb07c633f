import type { AnyResourceType } from "../../framework/resource-type";
import { tpuNode } from "./node";
import { tpuVirtualMachine } from "./virtual-machine";

export const types: AnyResourceType[] = [tpuNode, tpuVirtualMachine];
