"""`antcli recipes`."""

from dataclasses import dataclass

from antcli.core.files import read_text
from antcli.engine.recipes import find_recipe, load_recipe, shipped_recipes


@dataclass(frozen=True)
class RecipeFile:
    name: str
    description: str
    text: str  # TOML to copy and edit


def recipes(name: str | None = None) -> list[RecipeFile]:
    """All shipped recipes, or the named one alone."""
    return [
        RecipeFile(each, load_recipe(each).description, read_text(find_recipe(each)))
        for each in ([name] if name else shipped_recipes())
    ]
