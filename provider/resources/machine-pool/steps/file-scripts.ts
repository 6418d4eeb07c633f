// What writes the files of `setup.files`, and takes them back. Each script can be run again after it was cut short.
import { type HostScript, STATE } from "../remote-host";

/**
 * Has a folder for each file: its `path`, the host's `original` if there was one, and the `sums` of every content that
 * the pool has found or left there. Any other content is someone's edit.
 */
const FILES = `${STATE}/files`;
export const ORIGINAL_SUFFIX = ".before-compute-fleet";

/** A file is made in a folder that only root can enter, beside its place, and is then renamed. */
const FUNCTIONS = `
umask 022
sum_of() { { if [ -L "$1" ]; then readlink "$1"; elif [ -f "$1" ]; then cat "$1"; fi; } | sha256sum | cut -c 1-64; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
stage() { staging=\${1%/*}/.compute-fleet.new; mkdir -p "\${1%/*}/"; rm -rf "$staging"; mkdir -m 700 "$staging"; cd "$staging"; }
commit() { [ -L file ] || sync file; mv -fT file "$1"; cd /; rmdir "$staging"; sync "\${1%/*}/"; }`;

export const WRITE_FILE: HostScript = {
  name: "files",
  minutes: 2,
  script: `${FUNCTIONS}
if [ -e "$in_path" ] && [ ! -f "$in_path" ]; then echo "$in_path is a folder or a device there. Use another path."; exit 1; fi
# One file may have two paths, as under /lib and /usr/lib.
entry=${FILES}/$(printf %s "$(realpath -m "\${in_path%/*}/")/\${in_path##*/}" | sha256sum | cut -c 1-64)
if [ ! -d $entry ]; then
  rm -rf ${FILES}/.new
  install -d -m 700 ${FILES} ${FILES}/.new
  ! exists "$in_path" || cp -a "$in_path" ${FILES}/.new/original
  sum_of "$in_path" >${FILES}/.new/sums
  printf %s "$in_path" >${FILES}/.new/path
  find ${FILES}/.new ! -type l -exec sync {} +
  mv ${FILES}/.new $entry
fi
[ "$(cat $entry/path)" = "$in_path" ] || { printf %s "$in_path" >$entry/path.new; mv $entry/path.new $entry/path; }

sum=$(printf %s "$in_content" | sha256sum | cut -c 1-64)
describe() { echo "$sum $in_mode $in_owner $(sum_of "$in_path") $(stat -c '%f %u %g' "$in_path" 2>/dev/null)"; }
[ "$(cat $entry/written 2>/dev/null)" != "$(describe)" ] || exit 0
echo $sum >>$entry/sums
sync $entry/sums ${FILES}
owner=\${in_owner:-$(stat -c %u:%g $entry/original 2>/dev/null || echo 0:0)}
stage "$in_path"
trap 'rm -rf "$staging"' EXIT
printf %s "$in_content" >file
chown "$owner" file
chmod "$in_mode" file
commit "$in_path"
! command -v restorecon >/dev/null || restorecon "$in_path"
describe >$entry/written`,
};

/** Neither someone's edit nor the keys with which the pool logs in are taken back. */
const STAYS = `
stays() {
  case $path in "$(getent passwd "\${SUDO_USER:-root}" | cut -d : -f 6)"/.ssh/authorized_keys*) return 0 ;; esac
  exists "$path" && { [ -d "$path" ] || ! grep -qx "$(sum_of "$path")" $entry/sums; }
}`;

/** Prints `stays PATH` for each file that `REVERT_FILES` would leave. */
export const LIST_STAYING_FILES = `${FUNCTIONS}${STAYS}
for entry in ${FILES}/*; do
  if path=$(cat $entry/path 2>/dev/null) && stays; then printf 'stays %s\\n' "$path"; fi
done`;

/** Prints `stays PATH` or `needed PATH` for a file that is left. `in_listed` has the paths to pass over, one on each line. */
export const REVERT_FILES = `${FUNCTIONS}${STAYS}
for entry in ${FILES}/*; do
  path=$(cat $entry/path 2>/dev/null) || continue
  if printf '%s\\n' "$in_listed" | grep -qxF -e "$path"; then continue; fi
  if grep -qswF -e "$path" /etc/kubernetes/manifests/kube-*.yaml /etc/kubernetes/manifests/etcd.yaml; then
    printf 'needed %s\\n' "$path"
    continue
  fi
  rm -rf "\${path%/*}/.compute-fleet.new"
  target=$path
  if stays; then
    printf 'stays %s\\n' "$path"
    target=$path${ORIGINAL_SUFFIX}
    while exists "$target"; do target=$target~; done
  elif ! exists $entry/original; then
    rm -f "$path"
  fi
  if exists $entry/original; then stage "$path"; cp -a $entry/original file; commit "$target"; fi
  rm -rf ${FILES}/.old
  mv $entry ${FILES}/.old
  rm -rf ${FILES}/.old
done`;
