// The record on a Node of what its host has run of `setup.files` and `setup.configure`.
import { z } from "zod";
import { KEY_PREFIX } from "../../clients/kubernetes/annotations";
import { jsonAnnotation } from "../../clients/kubernetes/json-annotation";
import type { Node } from "../../clients/kubernetes/nodes/node";
import type { CriSettings } from "./containerd";
import type { HostConfiguration } from "./host-configuration";
import { readUnlessDamaged } from "./node-metadata";

/** The last two fields let an unfinished rollout go on. */
export interface ConfigurationRecord extends HostConfiguration {
  /** What containerd ran with before, which a drop-in may displace. */
  containerd?: CriSettings;
  /** When the host was told to reboot. */
  rebootedAt?: string;
}

const RECORD = jsonAnnotation<ConfigurationRecord>(
  `${KEY_PREFIX}configuration`,
  z.object({
    files: z.record(z.string(), z.string()),
    script: z.string().optional(),
    unfinished: z.boolean().optional(),
    containerd: z
      .object({ pauseImage: z.string(), cniFolders: z.array(z.string()), systemdCgroup: z.boolean() })
      .optional(),
    rebootedAt: z.string().optional(),
  }),
);

export function configurationOn(node: Node | undefined): ConfigurationRecord | undefined {
  return node && readUnlessDamaged(RECORD, node);
}

export function withConfiguration(node: Node, record: ConfigurationRecord): Node {
  const annotations = { ...node.metadata.annotations, [RECORD.key]: JSON.stringify(record) };
  return { ...node, metadata: { ...node.metadata, annotations } };
}
