import { createProvider, type DynamicProvider } from "./dynamic/provider";
import { engineLogger } from "./dynamic/engine-log";
import { resourceTypes } from "./resources";

/** What the stub in every stack's state loads. This module's path and this name never change. */
export const provider: DynamicProvider = createProvider(resourceTypes, engineLogger());
