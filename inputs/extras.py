"""What to say when a library that only some users need is not installed."""


def how_to_install(extra: str, for_what: str, error: ImportError) -> str:
    return f"{for_what} needs {error.name or extra}: pip install '.[{extra}]' in a clone of trackrecord"
