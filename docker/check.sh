#!/usr/bin/env bash
# Builds the Dockerfile without an engine or an image registry, and runs the demo in the image.
# Needs root, micromamba, about 8 GB in TMPDIR, and Debian's buildah and debootstrap.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
buildah() { command buildah --root "$scratch/store" --runroot "$scratch/run" "$@"; }
trap 'buildah rm --all >/dev/null; rm -rf --one-file-system "$scratch"' EXIT
export BUILDAH_ISOLATION=chroot

# A stand-in for the default base: Debian with micromamba, trusting what this machine trusts.
debootstrap --variant=minbase bookworm "$scratch/debian" >/dev/null
base=$(buildah from scratch)
buildah add --quiet "$base" "$scratch/debian" /
buildah add --quiet "$base" "$(realpath "$(command -v micromamba)")" /usr/local/bin/micromamba
buildah add --quiet "$base" /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin \
    --env MAMBA_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt "$base"
buildah commit --quiet --rm "$base" localhost/base

buildah build --build-arg BASE=localhost/base --file docker/Dockerfile --tag localhost/besov .
container=$(buildah from localhost/besov)
buildah run "$container" -- sh -exc '
    test "$(id -u)" != 0
    mpirun -n 2 dolfinx-besov run /opt/dolfinx-besov/demos/aquifer/problem.toml --output out
    test -s out/report.html
    rm -r /cache/*'
# As with `docker run --user`, whose user the image does not know.
buildah run --user 4321:4321 "$container" -- sh -exc '
    dolfinx-besov init darcy example
    dolfinx-besov check example/problem.toml'
echo "The image was built, and the demo ran in it."
