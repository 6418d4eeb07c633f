import type { AnyDefinition } from "../../framework/definition";
import { definition as machine } from "./machine";
import { definition as pool } from "./pool";

export const definitions: AnyDefinition[] = [machine, pool];
