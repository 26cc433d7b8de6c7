"""What all typed settings share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

# Names become folder names, command arguments and Snakemake wildcards.
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$")]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )
