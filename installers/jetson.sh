#!/bin/bash
set -euo pipefail
umask 022

usage() {
    cat <<'END'
Makes a Jetson with JetPack 7.2 or later into a guide that starts at boot. Run it again to upgrade or repair.

Usage: sudo installers/jetson.sh [OPTIONS]
  --profile NAME     The profile to start with. At first it is home.
  --power-mode NAME  An nvpmodel mode, by name. The first install chooses 15W.
  --dry-run          Print each change, and make none.
  --uninstall        Remove the program. Profiles, recordings and logs stay in /var/lib/assistive.
  --any-board        Install on a Debian or Ubuntu machine that is no Jetson.
END
}

HERE=$(cd "$(dirname "$0")" && pwd)
VENV=/opt/assistive DATA=/var/lib/assistive
COMMAND=/usr/local/bin/assistive
UNIT=/etc/systemd/system/assistive.service
RULES=/etc/udev/rules.d/99-assistive.rules
OVERLAY=/boot/assistive-motor-pins.dtbo
# TensorRT's bindings come with JetPack, for the system interpreter only.
PYTHON=/usr/bin/python3
RELEASE_FILE=/etc/nv_tegra_release
UDEV_SOCKET=/run/udev/control
DEVICE_GROUPS=(audio video render plugdev gpio i2c)
profile='' power_mode='' dry='' action=install_all any_board='' jetson='' notes=()

die() { echo "Error: $*" >&2 && exit 1; }
note() { notes+=("$*"); }
has_systemd() { [[ -d /run/systemd/system ]]; }
change() { if [[ $dry ]]; then echo "Would run: $*"; else "$@"; fi; }
# Nothing under DATA is written as root, who would follow any link that the service left there.
as_service() { change runuser -u assistive -- "$@"; }
installed() { dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'; }

check_board() {
    local release version message
    if [[ -r $RELEASE_FILE ]]; then
        release=$(sed -n '1s/^# R\([0-9]*\).*/\1/p' "$RELEASE_FILE")
        ((${release:-0} >= 39)) || die "This is Jetson Linux R$release; expected JetPack 7.2 (R39) or later." \
            "Flash an Orin Nano with it. The original Nano stops at JetPack 4.6 and is not supported."
        jetson=1
    elif [[ ! $any_board && ! $dry ]]; then
        die "This is not a Jetson. Add --any-board to install here anyway, or run installers/setup.sh to try the guide."
    fi
    version=$("$PYTHON" --version)
    if [[ $version != "Python 3.1"[234].* ]]; then
        message="$PYTHON is $version; expected Python 3.12 to 3.14."
        [[ $dry ]] || die "$message"
        note "Without --dry-run, this stops: $message"
    fi
    [[ ! $power_mode || $(power_mode_id) ]] ||
        die "This board has no power mode '$power_mode'. It has: $(power_modes | cut -d' ' -f2 | xargs)"
}

power_modes() { sed -n 's/^< POWER_MODEL ID=\([0-9]*\) NAME=\([^ ]*\) >.*/\1 \2/p' /etc/nvpmodel.conf 2>/dev/null || true; }
# The same number means another mode on another board.
power_mode_id() { power_modes | awk -v name="${power_mode^^}" '$2 == name || $2 == "MODE_" name { print $1; exit }'; }

install_packages() {
    local package missing=() wanted=(python3-venv espeak-ng libportaudio2 libusb-1.0-0 udev alsa-utils i2c-tools)
    [[ ! $jetson ]] || wanted+=(nvidia-jetpack python3-dev build-essential device-tree-compiler)
    for package in "${wanted[@]}"; do installed "$package" || missing+=("$package"); done
    if ((${#missing[@]})); then
        change apt-get update -qq
        change env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
    fi
}

add_user() {
    local group
    for group in "${DEVICE_GROUPS[@]}"; do change groupadd --force --system "$group"; done
    id assistive &>/dev/null ||
        change useradd --system --user-group --home-dir $DATA --shell /usr/sbin/nologin assistive
    change usermod --append --groups "$(IFS=, && echo "${DEVICE_GROUPS[*]}")" assistive
    change install -d -o assistive -g assistive -m 700 $DATA
}

run_pip() { change "$VENV/bin/python" -m pip --quiet "$@"; }

# Upgrades in place, so that third-party plugins stay installed.
install_program() {
    # TensorRT comes with JetPack, outside any venv.
    change "$PYTHON" -m venv --system-site-packages "$VENV"
    run_pip install --upgrade pip
    # A copy keeps root's build files out of the checkout.
    change cp -r "$HERE"/../{pyproject.toml,README.md,LICENSE,assistive,plugins,profiles,models} "$scratch"
    # Fetch the latest release of each library first, so that a failed download removes nothing.
    run_pip wheel --wheel-dir "$scratch/wheels" "${scratch}[device]"
    # This package owns the same cv2 files as opencv-contrib-python-headless, and deletes them when it is
    # uninstalled. --force-reinstall restores them if both were installed.
    run_pip --quiet uninstall --yes opencv-python-headless
    run_pip install --no-index --force-reinstall "$scratch"/wheels/*.whl
    if [[ $jetson ]]; then
        PATH=/usr/local/cuda/bin:$PATH run_pip install --upgrade --upgrade-strategy eager "${scratch}[gpu]" ||
            note "pycuda did not build, so the networks run on the CPU. The messages above say why."
    fi
    change install -m 755 "$HERE/assistive-as-service" "$COMMAND"
}

set_up_profile() {
    local own=$DATA/.config/assistive
    as_service mkdir -p $own/profiles
    [[ -e $own/profiles/home.toml ]] || as_service dd status=none of=$own/profiles/home.toml <"$HERE/home.toml"
    [[ ! $profile ]] || change $COMMAND profile boot "$profile"
    echo "Preparing the models. The first time, this downloads 88 MB and can take several minutes."
    change $COMMAND doctor models ||
        note "The profile or the models are not ready: see above. Then run this again."
}

set_up_board() {
    change install -D -m 644 "$HERE/99-assistive.rules" $RULES
    if [[ -e $UDEV_SOCKET ]]; then
        change udevadm control --reload
        change udevadm trigger -s usb -s gpio -s i2c-dev -s sound -s iio
        change udevadm trigger -s platform -s misc --sysname-match 'HID-SENSOR-*'
    fi
    [[ $jetson ]] || return 0
    change dtc -q -@ -O dtb -o $OVERLAY "$HERE/motor-pins.dts"
    grep -qs "$OVERLAY" /boot/extlinux/extlinux.conf ||
        note "For the motors, once: sudo /opt/nvidia/jetson-io/config-by-hardware.py -n 'Assistive motor pins'" \
            "and restart. It changes how the board boots, so it is left to you."
    # It asks whether to restart now, if the mode needs that.
    [[ ! $(power_mode_id) ]] || change nvpmodel -m "$(power_mode_id)" <<<no ||
        note "To finish, set the power mode and answer yes: sudo nvpmodel -m $(power_mode_id)"
}

start_service() {
    change install -D -m 644 "$HERE/assistive.service" $UNIT
    change systemctl enable --quiet assistive.service
    if has_systemd; then
        change systemctl daemon-reload
        change systemctl restart assistive.service || die "The guide did not start. See why: journalctl -u assistive"
    else
        note "systemd is not running here, so the guide starts at the next boot."
    fi
}

install_all() {
    check_board
    [[ $power_mode || -e $UNIT ]] || power_mode=15W
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    echo "Installing the system's packages and the program. This takes a few minutes."
    install_packages
    add_user
    install_program
    set_up_profile
    set_up_board
    start_service
    [[ $dry ]] || echo "Installed. To test it: sudo systemctl stop assistive; sudo assistive doctor --self-test"
}

uninstall_all() {
    if [[ -e $UNIT ]]; then
        ! has_systemd || change systemctl stop assistive.service
        change systemctl disable --quiet assistive.service
    fi
    change rm -rf $VENV $COMMAND $UNIT $RULES
    # A board whose boot entry names a missing overlay may not start.
    grep -qs "$OVERLAY" /boot/extlinux/extlinux.conf || change rm -f $OVERLAY
    ! has_systemd || change systemctl daemon-reload
    [[ $dry ]] || echo "Removed. Profiles, recordings and logs are still in $DATA, owned by the user assistive."
}

# Sourcing this file only defines its functions.
[[ ${BASH_SOURCE[0]} == "$0" ]] || return 0

while (($#)); do
    case $1 in
    --profile | --power-mode)
        [[ ${2:-} ]] || die "$1 needs a name."
        if [[ $1 == --profile ]]; then profile=$2; else power_mode=$2; fi
        shift
        ;;
    --dry-run) dry=1 ;;
    --uninstall) action=uninstall_all ;;
    --any-board) any_board=1 ;;
    -h | --help) usage && exit ;;
    *) die "There is no option '$1'. See: $0 --help" ;;
    esac
    shift
done
((EUID == 0)) || [[ $dry ]] || die "This needs root. Run: sudo $0"
$action
for line in "${notes[@]}"; do echo "Note: $line"; done
