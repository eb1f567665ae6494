"""The checks of ``lfp doctor`` on Fast DDS. launch/_common.launch.yaml selects the profile by the same rules."""

import os
import pwd
import re
from pathlib import Path
from xml.etree import ElementTree

from lf_perception.pipeline.findings import Finding, Level
from lf_perception.resources import shipped

_OLD_VARIABLE, _NEW_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
_MIN_SEGMENT_BYTES = 16 * 2**20
_MAX_SYSTEM_UID = 999


def _is_humble_localhost_only() -> bool:
    return os.environ.get("ROS_DISTRO") == "humble" and os.environ.get("ROS_LOCALHOST_ONLY") == "1"


def get_profile_setting() -> tuple[str, Path]:
    """Return the environment variable that this ROS release reads, and the shipped profile to set it to."""
    variable = _NEW_VARIABLE if os.environ.get("ROS_DISTRO", "") >= "kilted" else _OLD_VARIABLE
    return variable, shipped("config") / ("fastdds_localhost.xml" if _is_humble_localhost_only() else "fastdds.xml")


def _opens_every_interface(profile: ElementTree.Element) -> bool:
    return any(
        transport.findtext("{*}type", "").strip() != "SHM" and transport.find("{*}interfaceWhiteList") is None
        for transport in profile.iterfind(".//{*}transport_descriptor")
    )


def check_dds_profile() -> Finding:
    """Check that processes started from this shell get a profile that carries large images."""
    middleware = os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
    if "fastrtps" not in middleware:
        return Finding(
            Level.WARN,
            f"The shipped profile is for Fast DDS, not {middleware}. Unset RMW_IMPLEMENTATION, "
            "or tune it for large messages.",
        )
    variable, shipped_path = get_profile_setting()
    remedy = f"Before starting camera drivers or bag players: export {variable}={shipped_path}"
    if not (path := os.environ.get(variable)):
        cause = "No DDS profile is set here, and only our launch files set their own."
        if os.environ.get(_NEW_VARIABLE):
            cause = f"ROS releases before Kilted ignore {_NEW_VARIABLE}."
        elif os.environ.get(_OLD_VARIABLE):
            cause = f"This ROS release deprecates {_OLD_VARIABLE}. Unset it."
        return Finding(Level.WARN, f"{cause} {remedy}")
    try:
        profile = ElementTree.parse(path).getroot()
        segment_sizes = [int(element.text or 0) for element in profile.iterfind(".//{*}segment_size")]
    except (OSError, ValueError, ElementTree.ParseError) as error:
        return Finding(Level.ERROR, f"The DDS profile {path} cannot be read ({error}). {remedy}")
    if _is_humble_localhost_only() and _opens_every_interface(profile):
        return Finding(Level.ERROR, f"{path} opens every network interface despite ROS_LOCALHOST_ONLY=1. {remedy}")
    if max(segment_sizes, default=0) < _MIN_SEGMENT_BYTES:
        return Finding(Level.WARN, f"{path} has no shared-memory segment large enough for images. {remedy}")
    return Finding(values={"profile": path})


def check_service_user(root: Path = Path("/")) -> Finding:
    """Check that systemd-logind's RemoveIPC cannot delete the service's shared memory when its user logs out.

    logind spares system users, and those that linger. ``root`` is that of the file system.
    """
    unit_path = root / "etc/systemd/system/lf_perception.service"
    unit = unit_path.read_text(errors="replace") if unit_path.is_file() else ""
    if not (users := re.findall(r"^User *= *(\S+)", unit, re.MULTILINE)):
        return Finding(values={"installed": bool(unit)})
    user = users[-1]
    try:
        account = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except KeyError:
        return Finding(Level.ERROR, f"{unit_path} has User={user}, and there is no such user. Correct it.")
    if account.pw_uid <= _MAX_SYSTEM_UID or (root / "var/lib/systemd/linger" / account.pw_name).exists():
        return Finding(values={"user": user})
    return Finding(
        Level.WARN,
        f"With RemoveIPC=yes, its default, logind deletes the service's shared memory when {user} logs out. "
        f"Run: sudo loginctl enable-linger {user}",
    )
