#!/usr/bin/env bash
# Builds the compilers of the Raspberry Pi, Mali and Adreno for this machine, where they need no qemu.
# Afterwards: export GLES_BACKEND_MESA=PREFIX
set -euo pipefail
source "$(dirname "$0")/environment.sh"
prefix=$(realpath -m "${1:?usage: $0 PREFIX}")

version=25.0.7
checksum=592272df3cf01e85e7db300c449df5061092574d099da275d19e97ef0510f8a6
mirror=${GLES_BACKEND_DEBIAN_MIRROR:-http://deb.debian.org/debian}

install_system_packages bison curl flex g++ libdrm-dev libexpat1-dev pkg-config xz-utils zlib1g-dev
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
curl --fail --silent --show-error --location --output mesa.tar.xz \
    "$mirror/pool/main/m/mesa/mesa_$version.orig.tar.xz"
sha256sum --check --quiet <<<"$checksum  mesa.tar.xz"
tar --extract --file mesa.tar.xz
python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check 'meson<2' ninja mako packaging pyyaml
export PATH=$work/venv/bin:$PATH

# Only the shader compilers and their containers run for long; the rest builds faster unoptimized.
cat >optimize <<'SCRIPT'
#!/usr/bin/env bash
[[ ${!#} =~ /compiler/|/ir3/|/util/[^/]*$ ]] && exec "$@" -O1
exec "$@"
SCRIPT
chmod +x optimize

CC="$work/optimize cc" CXX="$work/optimize c++" meson setup build "mesa-$version" \
    --prefix="$prefix" --libdir=lib --wrap-mode=nofallback -Dbuildtype=release -Doptimization=0 \
    -Dgallium-drivers=v3d,panfrost,freedreno -Dtools=drm-shim -Dvulkan-drivers= -Dplatforms= \
    -Dglx=disabled -Dllvm=disabled -Dglvnd=disabled >log 2>&1 &&
    ninja -C build install >>log 2>&1 || { tail -n 40 log; exit 1; }
echo "export GLES_BACKEND_MESA=$prefix"
