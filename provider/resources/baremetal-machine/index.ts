import type { AnyResourceType } from "../../framework/resource-type";
import { machineType } from "./machine";
import { inventoryPoolType } from "./pool";

export const types: AnyResourceType[] = [machineType, inventoryPoolType];
