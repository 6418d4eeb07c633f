import type { PackageManager } from "./package-manager";

const CONF = "/etc/dnf/dnf.conf";
const KEYS = "/etc/pki/rpm-gpg";

/** A transaction lists its packages under headings, each one space in. */
const DISPLACING_SECTION = /^(?:Removing|Downgrading)[^:\n]*:\n((?: .*\n)*)/gm;

export const dnf: PackageManager = {
  format: "rpm",
  // As with apt, a repository that is down does not matter unless it has what is needed.
  prelude: `
export LC_ALL=C
download() {
  https_proxy=\${https_proxy:-$(sed -n 's/^proxy *= *//p' ${CONF})} curl -gfsSL -m 60 --retry 3 -o "$2" "$1"
}
run_dnf() {
  dnf --disableexcludes=all --setopt='*.skip_if_unavailable=1' --setopt=install_weak_deps=0 \\
    --setopt=clean_requirements_on_remove=0 "$@"
}`,
  addRepository: `
repo=/etc/yum.repos.d/$in_name.repo key=${KEYS}/$in_name.asc
rm -f $repo
mkdir -p /etc/yum.repos.d ${KEYS}
print_keys >$key
printf '[%s]\\nname=%s\\nbaseurl=%s/\\ngpgcheck=1\\ngpgkey=file://%s\\n' "$in_name" "$in_name" "$in_url" $key >$repo
chmod 644 $key $repo`,
  listOffers: `
run_dnf -y \${in_refresh:+--refresh} repoquery --arch "$(uname -m),noarch" --qf 'offer %{name} %{evr}\\n' $in_names 2>&1 |
  sed -En -e '/^offer /p' -e 's/^(Error: | +- )/error /p'
rpm -q --qf 'installed %{name}\\n' $in_names || true`,
  simulate: `
said=$(run_dnf --assumeno --allowerasing install $in_packages 2>&1) || true
printf '%s\\n' "$said"
case $said in *'Dependencies resolved'*) ;; *) false ;; esac`,
  // A package that is there already is one whose install was cut short.
  install: `
present=$(for package in $in_packages; do ! rpm -q --quiet "$package" || echo "$package"; done)
run_dnf -y \${in_displace:+--allowerasing} \${in_download_only:+--downloadonly} install $in_packages
[ -z "$present" ] || [ -n "$in_download_only" ] || run_dnf -y reinstall $present`,
  // This needs no plugin, and covers a package of any repository.
  hold: `
for name in $in_names; do
  if ! rpm -q --quiet "$name" || grep -Eq "^excludepkgs *=(.*[ ,])?$name([ ,]|$)" ${CONF}; then continue; fi
  grep -q '^excludepkgs *=' ${CONF} || sed -i --follow-symlinks '/^\\[main\\]/a excludepkgs=' ${CONF}
  sed -i --follow-symlinks "0,/^excludepkgs *=/s//&$name /" ${CONF}
done`,
  formatOffer: ({ name, version }) => `${name}-${version}`,
  parseDisplaced: (simulation) => [
    ...[...simulation.matchAll(DISPLACING_SECTION)].flatMap(([, rows = ""]) => rows.match(/(?<=^ )\S+/gm) ?? []),
    ...(simulation.match(/(?<=^ +replacing +)\S+(?=\.\w+ )/gm) ?? []),
  ],
};
