// What `QueueTree` uses of this folder. It loads zod, so the SDK loads it only when a program declares a tree.
export { checkTree, describeOvercommits, describeShares, flattenTree, type Member, sumQuotas } from "./tree";
