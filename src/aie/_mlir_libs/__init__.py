"""Scripts that make their own `Context` fill it from here. Ours knows every dialect already."""


def get_dialect_registry() -> None:
    return None
