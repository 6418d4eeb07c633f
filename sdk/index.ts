export * from "./baremetal-machine";
export * from "./machine-inventory-pool";
export * from "./machine-pool";
export * from "./namespace-security";
export * from "./queue";
export * from "./queue-tree";
export * from "./tpu-node";
export * from "./tpu-virtual-machine";
