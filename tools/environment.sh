# Sourced by the other scripts. `prepare EXTRAS` installs what is missing and activates the
# virtual environment, which is .venv in the checkout unless GLES_BACKEND_VENV names another.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${GLES_BACKEND_VENV:-$root/.venv}

install_system_packages() {
    local missing=() package as_root=()
    command -v dpkg-query >/dev/null || return 0  # not Debian or Ubuntu: the library says what it needs
    for package in "$@"; do
        dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q ' installed$' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing system packages with apt-get: ${missing[*]}"
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

prepare() {
    install_system_packages libegl1 libgl1-mesa-dri
    if [ ! -x "$venv/bin/pip" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_system_packages python3-venv ca-certificates
        echo "Creating a virtual environment in $venv"
        python3 -m venv "$venv"
    fi
    if [ ! "$venv/installed-$1" -nt "$root/setup.cfg" ]; then
        # moderngl has wheels for x86-64 only; on arm64 pip compiles it.
        [ "$(uname -m)" = x86_64 ] || install_system_packages g++ python3-dev
        echo "Installing gles-backend[$1] into $venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --editable "${root}[$1]"
        touch "$venv/installed-$1"
    fi
    export PATH="$venv/bin:$PATH"
}
