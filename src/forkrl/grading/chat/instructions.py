"""The prompt files: ours, and those that a user puts in their place."""

from functools import cache
from importlib.resources import files

from forkrl.errors import InputError
from forkrl.grading.settings import ChatGraderSettings


@cache
def built_in_prompts() -> dict[str, str]:
    folder = sorted((files("forkrl.grading.chat") / "prompts").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".txt"): file.read_text(encoding="utf-8").strip() for file in folder}


def prompts_in_use(settings: ChatGraderSettings) -> dict[str, str]:
    prompts = dict(built_in_prompts())
    if settings.prompts is None:
        return prompts
    names = ", ".join(f"{name}.txt" for name in prompts)
    replacements = [file for file in settings.prompts.glob("[!.]*") if file.is_file()]
    if not replacements:
        raise InputError(f"prompts: {settings.prompts} is not a folder that holds any of {names}")
    for file in replacements:
        if file.suffix != ".txt" or file.stem not in prompts:
            raise InputError(f"{file} replaces no prompt: remove it, or give it one of the names {names}")
        try:
            prompts[file.stem] = file.read_text(encoding="utf-8-sig").strip()
        except UnicodeDecodeError:
            raise InputError(f"{file} is not UTF-8 text: save it as UTF-8") from None
        if not prompts[file.stem]:
            raise InputError(f"{file} is empty: write the instructions in it, or remove it")
    return prompts
