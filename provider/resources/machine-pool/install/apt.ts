import type { PackageManager } from "./package-manager";

const INSTALL = `apt-get -q -y --no-install-recommends --allow-downgrades --allow-change-held-packages --reinstall \\
  -o APT::Get::AutomaticRemove=false -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 -o Acquire::Retries=3 \\
  -o Dpkg::Options::=--force-confold install $in_packages $(other_packaging)`;

/** apt removes a held package only if it is named, which a final `-` does. */
const OTHER_PACKAGING = `
other_packaging() {
  case " $in_packages" in *' containerd='*) other=containerd.io ;; *' containerd.io='*) other=containerd ;; *) return ;; esac
  if apt-mark showhold $other | grep -q .; then echo $other-; fi
}`;

const listInState = (state: string): string =>
  `dpkg-query -W -f '\${db:Status-Abbrev}\${Package}\\n' $in_names 2>/dev/null | sed -n 's/^${state}.//p'`;

export const apt: PackageManager = {
  format: "deb",
  // Automatic updates hold the locks for minutes after a first boot, and apt waits for only one of them.
  prelude: `${OTHER_PACKAGING}
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 LC_ALL=C
download() { /usr/lib/apt/apt-helper -o Acquire::Retries=3 download-file "$1" "$2"; }
when_unlocked() {
  tries=0
  until said=$("$@" 2>&1); do
    tries=$((tries + 1))
    case $said in *'Could not get lock'* | *' locked by '*) [ $tries -lt 150 ] ;; *) false ;; esac || { printf '%s\\n' "$said"; return 1; }
    sleep 2
  done
  printf '%s\\n' "$said"
}`,
  addRepository: `
list=/etc/apt/sources.list.d/$in_name.list key=/etc/apt/keyrings/$in_name.asc
rm -f $list $key
mkdir -p /etc/apt/keyrings /etc/apt/sources.list.d
# apt refuses a repository that is listed twice with different keys.
if ! grep -hs '^[^#]' /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources | grep -qF "$in_url"; then
  print_keys >$key
  printf 'deb [signed-by=%s] %s/ %s\\n' $key "$in_url" "$in_suite" >$list
  chmod 644 $key $list
fi`,
  listOffers: `
[ -z "$in_refresh" ] || when_unlocked apt-get -q -o Acquire::Retries=3 update | sed -n 's/^[EW]: /error /p'
apt-cache madison $in_names 2>/dev/null | sed -n 's/^ *\\([^ ]*\\) | *\\([^ ]*\\) .*Packages$/offer \\1 \\2/p'
${listInState(".i")} | sed 's/^/installed /'`,
  simulate: `${INSTALL} --simulate`,
  install: `
when_unlocked dpkg --force-confold --configure -a || true
[ -n "$in_displace" ] || set -- --no-remove
when_unlocked ${INSTALL} --download-only "$@"
[ -n "$in_download_only" ] || ${INSTALL} "$@"`,
  hold: `
loose=$(${listInState("ii")})
select_hold() { printf '%s hold\\n' $loose | dpkg --set-selections; }
[ -z "$loose" ] || when_unlocked select_hold`,
  formatOffer: ({ name, version }) => `${name}=${version}`,
  parseDisplaced: (simulation) => [...simulation.matchAll(/^(?:Remv|Purg) ([^\s:]+)/gm)].map(([, name = ""]) => name),
};
