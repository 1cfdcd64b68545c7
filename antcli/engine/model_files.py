"""What a model file says about its weights. That is all that is needed to use them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

lazy import safetensors

from antcli.core.errors import AntcliError, cause_of, require_format
from antcli.core.settings import known_fields
from antcli.data.classes import Classes
from antcli.data.feature_spec import FeatureSpec
from antcli.data.records import FeatureRecipe
from antcli.engine.recipes import stored_recipe
from antcli.engine.settings import Recipe

FORMAT_VERSION = 1


class Description(NamedTuple):
    recipe: Recipe
    classes: Classes
    features: FeatureSpec

    def metadata(self) -> dict[str, str]:
        parts = {name: part.model_dump_json() for name, part in self._asdict().items()}
        return {"format_version": str(FORMAT_VERSION), **parts}


def impersonal(recipe: Recipe, folders: int) -> Recipe:
    """Return the recipe without its owner's paths and words. It joins `folders` of features."""
    joined = ",".join(f"features{number}" for number in range(1, folders + 1))
    keys = {"features": joined if folders > 1 else "features"}
    keys |= dict.fromkeys(("tier", "train_subset", "test_subset"), "")
    if getattr(recipe.data, "text_features", ""):
        keys["text_features"] = "text_features"
    return recipe.updated("data", **keys).model_copy(update={"description": ""})


def without_folders(features: FeatureSpec) -> FeatureSpec:
    """Keep only the last name of the folder from which timm has read a backbone."""

    def short(recipe: FeatureRecipe) -> FeatureRecipe:
        if recipe.parts:
            return FeatureRecipe.joined([*map(short, recipe.parts)])
        if not (local := re.fullmatch("(timm:local-dir:)(.+)", recipe.backbone, re.IGNORECASE)):
            return recipe
        return recipe.model_copy(update={"backbone": local[1] + Path(local[2]).name})

    return features.model_copy(update={"recipe": features.recipe and short(features.recipe)})


@contextmanager
def reading_model(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        safetensors.SafetensorError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise AntcliError(
            f"{path} is missing or damaged ({cause_of(error)}); restore it, or train again."
        ) from error


def stored_number(path: Path, name: str) -> float:
    """Read one number among a model's weights, which needs no torch."""
    with reading_model(path), safetensors.safe_open(path, "numpy") as file:
        return float(file.get_tensor(name))


def read_description(path: Path) -> Description:
    with reading_model(path):
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        if metadata.keys().isdisjoint(Description._fields):
            raise AntcliError(
                f"{path} is not a model of antcli; use a run's split<k>/model.safetensors."
            )
        require_format(int(metadata["format_version"]), FORMAT_VERSION, path)
        recipe = stored_recipe(json.loads(metadata["recipe"]), path)
        with known_fields(path):
            features = FeatureSpec.model_validate_json(metadata["features"])
        classes = Classes.model_validate_json(metadata["classes"])
        if max(features.channels, len(classes)) > path.stat().st_size:  # Each has its own weights.
            raise ValueError("it is too small for its channels and classes")
    return Description(recipe, classes, features)
