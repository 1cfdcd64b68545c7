"""The base of every validated record and recipe section."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def updated(self, section: str, **keys: object) -> Self:
        """With these keys of one section changed."""
        return self.model_copy(update={section: getattr(self, section).model_copy(update=keys)})
