// What a change of `setup.files` or `setup.configure` does to hosts.
import { groupBy } from "../../../common/group";
import { listOf } from "../../../common/text";
import { type Diagnostic, error } from "../../../framework/diagnostics";
import type { Effect, Verb } from "../../../framework/effects";
import type { ConfigurationChange } from "../host-configuration";
import type { ChangedHost, HostChanges } from "./changes";
import { hostEffect, possibly } from "./effects";

function explainChange({ written, dropped }: ConfigurationChange): Effect["cause"] {
  const paths = [...written, ...dropped];
  return paths.length > 0
    ? { path: ["setup", "files"], message: `it differs from setup.files in ${listOf(paths)}` }
    : { path: ["setup", "configure"], message: "it has not run the program's setup.configure" };
}

export function listConfigurationDrains(hosts: ChangedHost[]): Effect[] {
  return hosts.flatMap(({ address, node, configuration }) => {
    if (!configuration?.drains) return [];
    const drain = { ...hostEffect("drain", address, node), cause: explainChange(configuration) };
    return configuration.isUncertain ? possibly(drain) : drain;
  });
}

/** One effect for all the hosts that get a file or run the script, so that 500 hosts do not repeat each. */
function listShared(
  hosts: ChangedHost[],
  [verb, kind]: [Verb, string],
  namesOf: (change: ConfigurationChange) => string[],
  isPossible: (change: ConfigurationChange) => boolean | undefined = ({ isUncertain }) => isUncertain,
): Effect[] {
  const uses = hosts.flatMap(({ address, configuration }) =>
    configuration ? namesOf(configuration).map((name) => ({ name, address, may: isPossible(configuration) })) : [],
  );
  return [...groupBy(uses, ({ name }) => name)].map(([name, group]) => {
    const effect = {
      verb,
      target: {
        kind,
        name,
        detail: `on ${listOf(
          group.map(({ address }) => address),
          "and",
          4,
        )}`,
      },
    };
    return group.every(({ may }) => may) ? possibly(effect) : effect;
  });
}

const mayBeDone = ({ isUncertain, isResumed }: ConfigurationChange): boolean => Boolean(isUncertain || isResumed);

/** All but the drain. */
export function listConfigurationEffects(hosts: ChangedHost[]): Effect[] {
  const onHosts = hosts.flatMap(({ address, node, configuration }) => {
    if (!configuration || configuration.onlyRepairs) return [];
    const [configure, reboot] = [hostEffect("configure", address, node), hostEffect("reboot", address, node)];
    return [
      configuration.isUncertain ? possibly(configure) : configure,
      ...(configuration.reboots ? [mayBeDone(configuration) ? possibly(reboot) : reboot] : []),
    ];
  });
  return [
    ...onHosts,
    ...listShared(hosts, ["write", "file"], ({ written }) => written),
    ...listRevertedFiles(hosts),
    ...listShared(hosts, ["run", "script"], ({ runsScript }) => (runsScript ? ["setup.configure"] : []), mayBeDone),
  ];
}

export function listRevertedFiles(hosts: ChangedHost[]): Effect[] {
  return listShared(hosts, ["revert", "file"], ({ dropped }) => dropped);
}

/** containerd reads a drop-in only as it starts, and its restart can restart containers. */
export function* checkDropInsAreDrained({ changes }: { changes: HostChanges }): Iterable<Diagnostic> {
  const paths = changes.configure
    .flatMap(({ configuration }) => configuration ?? [])
    .filter(({ drains, onlyRepairs, isUncertain }) => !drains && !onlyRepairs && !isUncertain)
    .flatMap(({ written, dropped }) => [...written, ...dropped])
    .filter((path) => path.startsWith("/etc/containerd/conf.d/"));
  if (paths.length === 0) return;
  yield error(
    ["setup", "configure", "drain"],
    `setup.configure.drain is false, but a change of ${listOf([...new Set(paths)])} needs a restart of containerd, which can restart containers. Remove drain for this change.`,
  );
}
