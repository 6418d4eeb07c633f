#!/bin/sh
# Creates, updates, refreshes, lists and deletes a one-chip TPU in your project. Google bills the minutes that it runs.
# It has been run against the emulator only, never against Google.
#   npm install && sh check.sh PROJECT [ZONE]
set -eu
project=${1:?"Usage: sh check.sh PROJECT [ZONE]"}
zone=${2:-us-west4-a}
name=fleet-check-$(date +%s)
cd "$(dirname "$0")"

# A state of its own, which is kept until the TPU is known to be gone.
state=$(mktemp -d)
export PULUMI_BACKEND_URL="file://$state" PULUMI_CONFIG_PASSPHRASE=check

on_stack() { pulumi "$@" --stack "$name"; }
list() { npx compute-fleet tpus --project "$project" --no-cluster; }

finish() {
  code=$?
  trap - EXIT
  if on_stack destroy --yes --skip-preview && left=$(list) && ! echo "$left" | grep " $name "; then
    rm -rf "$state" "Pulumi.$name.yaml"
    if [ "$code" = 0 ]; then echo "Passed, and $name is gone."; else echo "Failed, and $name is gone."; fi
    exit "$code"
  fi
  echo "Failed, and $name may still be billing. Its state is in $state. To delete it:"
  echo "  gcloud compute tpus tpu-vm delete $name --project $project --zone $zone"
  exit 1
}

# Bad credentials or a disabled API stop it here, before anything is made.
list
pulumi stack init "$name" --no-select
trap finish EXIT
trap 'exit 130' INT TERM HUP
on_stack config set-all --plaintext "gcp:project=$project" --plaintext "zone=$zone" --plaintext "name=$name" \
  --plaintext "directory=$state/rendered"

on_stack up --yes
on_stack config set description "Changed in place"
on_stack up --yes --skip-preview
on_stack preview --refresh --expect-no-changes
list | grep " $name  *READY "
