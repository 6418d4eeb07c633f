// The arguments that the CR has no field for. Only direct mode reads them.
import { isIP } from "node:net";
import { z } from "zod";
import { allowPodLoss } from "../../../framework/schema/arguments";
import { field } from "../../../framework/schema/fields";
import { duration, objectName, sameDuration } from "../../../framework/schema/formats";
import { controlPlane } from "./control-plane";
import { install } from "./install";
import { kubeadm } from "./kubeadm";
import { setup } from "./setup";
import { credential, ssh } from "./ssh";

const NOT_A_SHARE = 'but it must be a whole number from 1, or a percentage such as "25%".';
const numberOrShare = z.union([z.int().min(1), z.string().regex(/^([1-9]\d?|100)%$/, NOT_A_SHARE)], NOT_A_SHARE);

const rollout = z.strictObject({
  maxUnavailable: field(
    numberOrShare.optional(),
    "How many workers are out of service at once: a number or a percentage. Defaults to 1, as masters always are.",
  ),
  drainTimeout: field(duration.optional(), "How long one Node may take to drain. Defaults to `5m`.", {
    same: sameDuration,
  }),
  rebootTimeout: field(duration.optional(), "How long a host may take to come back from a reboot. Defaults to `15m`.", {
    same: sameDuration,
  }),
  maxRemove: field(
    z.int().min(0).optional(),
    "Lets one change remove this many hosts although they are most of the pool, or all of it, as in a replacement.",
  ),
});

const address = z
  .string()
  .refine((text) => isIP(text) !== 0, { error: "which is not an IP address. Give the host's ip." });
const addresses = z.array(address).optional();

const reason = z
  .string()
  .regex(/^(?=.*\S)\P{Cc}{1,200}$/u, 'but a reason is one line of 1 to 200 characters, such as "RMA 4411".');

const state = { onChange: "state" } as const;

export const options = {
  credentials: field(
    z.record(objectName, field(credential, "A login.", { typeName: "MachinePoolCredential" })).optional(),
    "Logins by the name that `credentialRef` gives. They come before Secrets of the same name.",
    state,
  ),
  ssh: field(ssh.optional(), "How hosts are reached and recognised.", state),
  install: field(
    install.optional(),
    "Where containerd, kubeadm and the kubelet come from when a host lacks the right version. The default is apt or dnf.",
    state,
  ),
  setup: field(setup.optional(), "Files, scripts, flags and variables for the hosts."),
  rollout: field(rollout.optional(), "The pace of upgrades and removals.", state),
  allowPodLoss,
  maintenance: field(
    z.record(address, reason).optional(),
    "The reason for each host that is out of service, by its address. It is cordoned, drained and then left alone, even if it is off. Taken off this list, it catches up and is uncordoned.",
  ),
  skipHosts: field(addresses, "Hosts to leave alone for now. They catch up when taken off this list.", state),
  forgetHosts: field(
    addresses,
    "Hosts that are gone for good. When one leaves the pool, its Node is deleted with no drain and no SSH.",
    state,
  ),
  resetHosts: field(
    addresses,
    "Hosts that may be reset before they join, although they belong to another cluster or carry another pool's claim. A Node that a pool of this cluster has is never taken.",
    state,
  ),
  controlPlane: field(controlPlane.optional(), "The cluster that a master pool creates."),
  kubeadm: field(kubeadm.optional(), "Further kubeadm configuration, in the API version of `spec.version`.", state),
};
