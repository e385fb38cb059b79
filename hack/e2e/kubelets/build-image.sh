#!/usr/bin/env bash
# build-image.sh CONTEXT TAG ARCHIVE [BASE_ARCHIVE]: builds CONTEXT/Dockerfile into an OCI archive, with no network.
# buildah's state is kept on private mounts, so it goes with this process.
set -euo pipefail
if [[ $$ != 1 ]]; then exec unshare --mount --net --pid --mount-proc --kill-child bash "$0" "$@"; fi
context=$1 tag=$2 archive=$3 base_archive=${4:-}

for state in /run /var/lib /var/cache /var/tmp; do mount -n -t tmpfs buildah "$state"; done
printf '[network]\nnetwork_config_dir = "/run/networks"\n' >/run/containers.conf
export CONTAINERS_CONF=/run/containers.conf STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot TMPDIR=/var/tmp

options=(--quiet --pull-never --tag "$tag")
if [[ $base_archive ]]; then options+=(--build-arg "BASE_IMAGE=$(buildah pull --quiet "oci-archive:$base_archive")"); fi
buildah build "${options[@]}" "$context"
buildah push --quiet --disable-compression "$tag" "oci-archive:$archive:$tag"
