// keepalived runs under a unit, a configuration and process ids of its own, so one that the user runs is left alone.
import { CLIENT_CERTIFICATE, PKI, READ_API_PORT } from "../control-plane/paths";
import { type HostScript, STATE } from "../remote-host";

export const FOLDER = `${STATE}/keepalived`;
export const UNIT = "compute-fleet-keepalived.service";
const UNIT_FILE = `/etc/systemd/system/${UNIT}`;

/**
 * kubeadm needs the endpoint as soon as there is an API server, so the check passes while `kubeadm init` runs. The
 * server has to be the endpoint's: a host that was joined to another cluster by hand must not take this one's address.
 */
const CHECK = `[ ! -e ${STATE}/founding ] || [ ! -e /run/compute-fleet.yaml ] || exit 0
${READ_API_PORT}
exec curl -gfs -m 5 -o /dev/null --noproxy '*' --connect-to "::localhost:$port" --cacert ${PKI}/ca.crt \\
  ${CLIENT_CERTIFICATE} "https://$(cat ${FOLDER}/endpoint)/readyz"`;

/** `address` holds the words for `ip address del`, which clean up after a keepalived that has crashed. */
const SERVICE = `[Unit]
Description=The virtual IP of the Kubernetes API
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=$(command -v keepalived) --dont-fork --vrrp --use-file ${FOLDER}/keepalived.conf --pid /run/compute-fleet-keepalived.pid --vrrp_pid /run/compute-fleet-vrrp.pid
ExecReload=/bin/kill -HUP \\$MAINPID
ExecStopPost=-/bin/sh -c 'xargs ip address del <${FOLDER}/address 2>/dev/null'
KillMode=mixed
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target`;

/** Shell code that gives the address up, and leaves nothing but the package. */
export const REMOVE_KEEPALIVED = `
if [ -e ${UNIT_FILE} ]; then
  systemctl daemon-reload
  systemctl stop ${UNIT}
  rm -f /etc/systemd/system/*.wants/${UNIT} ${UNIT_FILE}
  systemctl daemon-reload
fi
rm -rf ${FOLDER}`;

/** A reload keeps the address where it is. `loaded` is written last, so a step that was cut short reloads again. */
export const CONFIGURE: HostScript = {
  name: "keepalived",
  minutes: 3,
  script: `
put() { printf '%s\\n' "$2" >"$1.new"; chmod 644 "$1.new"; mv "$1.new" "$1"; }
install -d -m 700 ${FOLDER}
cd ${FOLDER}
if [ -e address ] && [ "$(cat address)" != "$in_address" ]; then systemctl stop ${UNIT} || true; fi
put address "$in_address"
[ -s endpoint ] || put endpoint "$in_endpoint"
put check "$(cat <<'END'
${CHECK}
END
)"
put keepalived.conf "$in_config"
put ${UNIT_FILE} "${SERVICE}"
systemctl daemon-reload
systemctl enable ${UNIT}
if ! systemctl -q is-active ${UNIT}; then systemctl restart ${UNIT}
elif [ "$(cat loaded 2>/dev/null)" != "$in_config" ]; then systemctl reload ${UNIT}; fi
tries=0
until [ -s /run/compute-fleet-vrrp.pid ] && systemctl -q is-active ${UNIT}; do
  tries=$((tries + 1))
  if [ $tries -gt 150 ]; then journalctl -u ${UNIT} -n 12 -o cat --no-pager; echo "keepalived does not start."; exit 1; fi
  sleep 0.2
done
put loaded "$in_config"
sync -f .`,
};

export const REMOVE: HostScript = { name: "keepalived", minutes: 3, script: REMOVE_KEEPALIVED };

/** If no other master takes the address, this one takes it back. Any API server's answer will do. */
export const HAND_OVER: HostScript = {
  name: "hand-over",
  minutes: 3,
  script: `
${READ_API_PORT}
systemctl stop ${UNIT}
end=$(($(date +%s) + 60))
until curl -gsk -m 3 -o /dev/null --noproxy '*' "https://$in_host:$port/readyz"; do
  if [ "$(date +%s)" -gt $end ]; then
    systemctl start ${UNIT}
    echo "No other master took the virtual IP, so this one stays. Run \\"pulumi up --refresh\\" to repair their keepalived."
    exit 1
  fi
  sleep 0.5
done`,
};
