"""Finding and reading hardware profiles."""

from pathlib import Path
from typing import Any

from neurosnn import hw_models
from neurosnn.errors import NeurosnnError, nearest
from neurosnn.hw_models.profile import Profile, RecursiveProfile, TableProfile
from neurosnn.support.records import parse, read_toml

DEFAULT_PROFILE = "lut8"
ProfileLike = str | Path | Profile
_FOLDER = Path(hw_models.__file__).parent


def profile_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def _builtin(name: str, field: str) -> Path:
    if name.casefold() not in profile_names():
        raise NeurosnnError(f"{field}: no profile named {name!r}; {nearest(name, profile_names())}")
    return _FOLDER / f"{name.casefold()}.toml"


def _keys(path: Path) -> dict[str, Any]:
    """A profile's keys over those of its `base`. One that names neither base nor engine builds on the default."""
    if not (own := read_toml(path)):
        raise NeurosnnError(f"{path}: is empty")
    base = own.pop("base", None if own.get("engine") == "recursive" or path.parent == _FOLDER else DEFAULT_PROFILE)
    inherited = {} if base is None else _keys(_builtin(str(base), f"{path}: base")) | {"description": ""}
    if isinstance(own.get("limits"), dict):
        own["limits"] = inherited.get("limits", {}) | own["limits"]
    return {"exports": ("weights", "c")} | inherited | {"name": path.stem} | own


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
    if keys.get("engine") == "recursive":
        return parse(RecursiveProfile, keys, source)
    if keys.get("engine") != "table":
        raise NeurosnnError(f"{source}: engine: should be 'table' or 'recursive', not {keys.get('engine')!r}")
    return parse(TableProfile, keys, source)
