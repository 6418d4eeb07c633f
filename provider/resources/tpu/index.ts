import { type AnyDefinition, defineResource } from "../../framework/definition";
import { tpuNode } from "./node";
import { tpuVirtualMachine } from "./virtual-machine";

export const definitions: AnyDefinition[] = [defineResource(tpuNode), defineResource(tpuVirtualMachine)];
