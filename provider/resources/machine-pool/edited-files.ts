// Finds edits to the files of `setup.files`, which only the host shows.
import { createHash } from "node:crypto";
import { FleetError } from "../../common/errors";
import { listOf } from "../../common/text";
import { addressOf } from "./addresses";
import { configurationOn } from "./configuration-record";
import type { PoolReadContext } from "./context";
import { isSilent } from "../../clients/kubernetes/nodes/node";
import { findConfigurationChange, type HostFile, modeOf } from "./host-configuration";
import { activeHosts } from "./hosts";
import { probeHosts } from "./logins";
import { nodeOf, type Nodes } from "./members";
import type { PoolMembership } from "./schema";

/** One line for each path. The sums go no further than this process. */
const DESCRIBE_FILES = `
printf '%s\\n' "$in_paths" | while IFS= read -r path; do
  if [ -f "$path" ]; then echo "$(stat -c %04a "$path") $(sha256sum <"$path" | cut -c 1-64)"; else echo missing; fi
done`;

function findEditedFiles(files: HostFile[], described: string): string[] {
  const lines = described.split("\n");
  return files
    .filter((file, at) => lines[at] !== `${modeOf(file)} ${createHash("sha256").update(file.content).digest("hex")}`)
    .map(({ path }) => path);
}

/** Marks the members on which the next deployment writes files again. */
export async function recordEditedFiles(
  context: PoolReadContext,
  membership: PoolMembership,
  nodes: Nodes,
): Promise<void> {
  const { args } = context.request;
  const files = args.setup?.files ?? [];
  if (files.length === 0) return;
  const current = activeHosts(args)
    .map(addressOf)
    .filter((address) => {
      const node = nodeOf(args, membership.hosts[address], nodes);
      return node && !isSilent(node) && !findConfigurationChange(args.setup, configurationOn(node));
    });
  const paths = files.map(({ path }) => path).join("\n");
  const answers = await probeHosts(context, membership, current, (remote) => remote.read(DESCRIBE_FILES, { paths }));
  const unasked = new Map<string, FleetError>();
  for (const [address, answer] of answers) {
    const member = membership.hosts[address];
    if (answer instanceof FleetError) unasked.set(address, answer);
    else if (member) {
      const edited = findEditedFiles(files, answer);
      member.editedFiles = edited.length > 0 ? edited : undefined;
    }
  }
  const [cause] = unasked.values();
  if (cause) context.log.warn(`Not checked: setup.files on ${listOf([...unasked.keys()].sort())}. ${cause.message}`);
}
