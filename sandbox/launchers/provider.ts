// Stands in for pulumi-resource-pulumi-nodejs. The SDK's dynamic provider reads our arguments and starts as it loads.
import { programSdk } from "./sdk";

programSdk()("./cmd/dynamic-provider");
