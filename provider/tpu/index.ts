import { type AnyDefinition, defineResource } from "../lifecycle/definition";
import { tpuNode } from "./node";
import { tpuVirtualMachine } from "./virtual-machine";

export const definitions: AnyDefinition[] = [defineResource(tpuNode), defineResource(tpuVirtualMachine)];
