// The smallest slice that Google offers, with no cluster. check.sh deploys it and deletes it again.
import * as pulumi from "@pulumi/pulumi";
import * as fleet from "pulumi-compute-fleet";

const config = new pulumi.Config();

const slice = new fleet.TPUVirtualMachine("slice", {
  mode: "direct",
  cluster: { renderYamlToDirectory: config.get("directory") ?? "rendered" },
  metadata: { name: config.get("name") ?? "fleet-check" },
  spec: {
    location: config.get("zone") ?? "us-west4-a",
    acceleratorType: "v5litepod-1",
    runtimeVersion: "v2-alpha-tpuv5-lite",
    description: config.get("description"),
    // Without an external address, the subnet would need Private Google Access.
    networkConfig: { enableExternalIPs: true },
  },
});

export const { chips, endpoints } = slice;
