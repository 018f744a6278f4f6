"""What every section of the settings shares."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _accept_typed_keys(cls, values: Any) -> Any:
        return plain_keys(values) if isinstance(values, dict) else values


def plain_keys(values: dict[str, Any]) -> dict[str, Any]:
    """`Rate-Limit` means `rate_limit`."""
    return {key.lower().replace("-", "_"): value for key, value in values.items()}
