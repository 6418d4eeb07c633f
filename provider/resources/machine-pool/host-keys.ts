import { listOf } from "../../common/text";
import { type Finding, refusal } from "../../framework/definition";
import { KnownHosts, knownHostsName } from "../../clients/ssh/known-hosts";
import { NO_CERTIFICATES } from "../../clients/ssh/trust";
import { addressOf, hostsOf, isLeftAlone, routeTo } from "./hosts";
import type { Args } from "./schema";

/** A given `ssh.knownHosts` is the whole list, so a deployment would refuse each server that it lacks. */
export function* unlistedServers(args: Args): Iterable<Finding> {
  if (args.ssh?.knownHosts === undefined) return;
  const pinned = new KnownHosts(args.ssh.knownHosts);
  const hosts = hostsOf(args)
    .filter((host) => !isLeftAlone(args, addressOf(host)))
    .map((host) => ({ host: routeTo(host).dial, port: host.port }));
  const servers = args.ssh.bastion ? [args.ssh.bastion, ...hosts] : hosts;
  const unlisted = servers.filter(({ host, port }) => pinned.keysOf(host, port).length === 0);
  if (unlisted.length === 0) return;

  const names = listOf(unlisted.map(({ host, port }) => knownHostsName(host, port)));
  const reason = unlisted.some(({ host, port }) => pinned.hasAuthorityFor(host, port)) ? ` ${NO_CERTIFICATES}` : "";
  yield refusal(
    `ssh.knownHosts has no key for ${names}, and must list every host and the bastion.${reason} ` +
      "Add a line for each, as ssh-keyscan prints it.",
  );
}
