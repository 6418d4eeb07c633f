import type { AnyDefinition } from "../lifecycle/definition";

export const definitions: AnyDefinition[] = [];
