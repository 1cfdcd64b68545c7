"""The base of every validated record and recipe section."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
