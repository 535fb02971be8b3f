"""Finding and reading hardware profiles."""

from pathlib import Path
from typing import Any

from neurosnn import hw_models
from neurosnn.errors import NeurosnnError, nearest
from neurosnn.hw_models.profile import PROFILE_CLASSES, Profile
from neurosnn.support.records import parse, read_toml

DEFAULT_PROFILE = "lut8"
GENERAL_PROFILE = "lif8"
"""The default for a network that a table engine cannot run."""
ProfileLike = str | Path | Profile
_FOLDER = Path(hw_models.__file__).parent


def profile_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def _builtin(name: str, field: str) -> Path:
    if name.casefold() not in profile_names():
        raise NeurosnnError(f"{field}: no profile named {name!r}; {nearest(name, profile_names())}")
    return _FOLDER / f"{name.casefold()}.toml"


def _keys(path: Path) -> dict[str, Any]:
    """A profile's keys over those of its `base`. Without a base, one for the default's engine builds on the default."""
    written = read_toml(path)
    if not written:
        raise NeurosnnError(f"{path}: is empty")
    inherited: dict[str, Any] = {}
    if "base" in written:
        inherited = _keys(_builtin(str(written.pop("base")), f"{path}: base"))
    elif path.parent != _FOLDER:
        default = _keys(_builtin(DEFAULT_PROFILE, "hw"))
        if written.get("engine", default["engine"]) == default["engine"]:
            inherited = default
    # A measured energy belongs to its chip alone.
    inherited.pop("energy", None)
    if isinstance(written.get("limits"), dict):
        written["limits"] = inherited.get("limits", {}) | written["limits"]
    return {"exports": ("weights", "c")} | inherited | {"name": path.stem, "description": ""} | written


def load_profile(hw: ProfileLike = DEFAULT_PROFILE, **changes: Any) -> Profile:
    """A built-in profile by name or a TOML file by path, with any keys changed that are not None."""
    if isinstance(hw, Profile):
        keys = hw.model_dump()
    else:
        is_path = isinstance(hw, Path) or Path(hw).suffix or Path(hw).parent != Path()
        keys = _keys(Path(hw) if is_path else _builtin(str(hw), "hw"))
    keys |= {key: value for key, value in changes.items() if value is not None}
    return profile_from_keys(keys, hw.name if isinstance(hw, Profile) else hw)


def profile_from_keys(keys: dict[str, Any], source: object) -> Profile:
    engine = keys.get("engine")
    if not isinstance(engine, str) or engine.lower() not in PROFILE_CLASSES:
        raise NeurosnnError(f"{source}: engine: should be {' or '.join(map(repr, PROFILE_CLASSES))}, not {engine!r}")
    return parse(PROFILE_CLASSES[engine.lower()], keys, source)


def profile_keys() -> set[str]:
    """Every key that a profile's file may have."""
    return {"base"}.union(*(kind.model_fields for kind in PROFILE_CLASSES.values()))


def describe_profile(profile: Profile) -> dict[str, Any]:
    return {"kind": "profile", "arithmetic": profile.arithmetic(), **profile.model_dump(exclude_none=True)}
