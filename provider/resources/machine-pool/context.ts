import type { ApplyContext, DeployRequest, ReadContext, ResourceRequest } from "../../framework/hooks";
import type { PoolTypes } from "./schema";

/** What the requests of a deploy, a delete and a refresh have in common. Only an update has `prior`. */
export type PoolRequest = ResourceRequest<PoolTypes> & Pick<DeployRequest<PoolTypes>, "prior">;
export type PoolReadContext = ReadContext<PoolRequest>;
export type PoolApplyContext = ApplyContext<PoolTypes, PoolRequest>;
