"""Recipes: shipped or the user's own TOML, with overrides, validated."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from antcli.core.errors import AntcliError, did_you_mean, one_of
from antcli.core.files import read_text
from antcli.methods.anticipation.config import AnticipationRecipe
from antcli.methods.eatr.config import EatrRecipe
from antcli.methods.facnet.config import FacnetRecipe

Recipe = AnticipationRecipe | FacnetRecipe | EatrRecipe
_METHODS: dict[str, type[Recipe]] = {k.model_fields["method"].default: k for k in get_args(Recipe)}
DEFAULT_RECIPE = "manta"

# A wheel holds the recipes beside this file; a checkout holds them at its top.
_FOLDERS = (Path(__file__).with_name("shipped"), Path(__file__).parents[2] / "recipes")


def shipped_recipes() -> dict[str, Path]:
    folder = next(folder for folder in _FOLDERS if folder.is_dir())
    return {path.stem: path for path in sorted(folder.glob("*.toml"), key=lambda p: p.stem)}


def find_recipe(name: str | Path) -> Path:
    shipped = shipped_recipes()
    if str(name) in shipped:
        return shipped[str(name)]
    if Path(name).is_file():
        return Path(name)
    advice = did_you_mean(str(name), shipped, "`antcli recipes` lists them")
    raise AntcliError(f"There is no recipe or file named '{name}'; {advice}")


def load_recipe(name: str | Path, overrides: Mapping[str, object] | None = None) -> Recipe:
    """`overrides` maps dotted keys, such as "train.epochs", to values or to their text."""
    path = find_recipe(name)
    try:
        fields = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise AntcliError(f"{path} is not valid TOML ({error}); correct that line.") from None
    kind = _METHODS[
        one_of(f"{path}: method", str(fields.get("method", "anticipation")), [*_METHODS])
    ]
    _validate(kind, fields, str(path))
    overrides = dict(overrides or {})
    if "train.updates" in overrides:  # which would otherwise yield to the recipe's epochs
        overrides = {"train.epochs": 0, "train.min_epochs": 1} | overrides
    for key, value in overrides.items():
        if key not in _keys(kind):
            raise AntcliError(f"--set has the unknown key '{key}'; {_nearest_key(kind, key)}")
        section, _, leaf = key.rpartition(".")
        (fields.setdefault(section, {}) if section else fields)[leaf] = value
    return _validate(kind, fields, "--set")


def _validate(kind: type[Recipe], fields: dict[str, Any], source: str) -> Recipe:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"][:2]))
        if problem["type"] == "extra_forbidden":
            message = f"{source} has the unknown key '{key}'; {_nearest_key(kind, key)}"
        elif problem["type"] == "value_error":
            message = f"With {source}, {problem['ctx']['error']}."
        else:
            rule = problem["msg"].replace("Input should", "it should")
            message = f"{source} sets {key} to {problem['input']!r}, but {rule}."
        raise AntcliError(message) from None


def _keys(section: type[BaseModel]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from (f"{name}.{key}" for key in _keys(type(field.default)))
        else:
            yield name


def _nearest_key(kind: type[Recipe], key: str) -> str:
    keys = list(_keys(kind))
    same_leaf = [known for known in keys if known.split(".")[-1] == key.split(".")[-1]]
    if same_leaf:
        return f"did you mean '{same_leaf[0]}'?"
    return did_you_mean(key.lower(), keys, "`antcli recipes NAME` shows the keys")
