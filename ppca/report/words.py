"""Numbers in words."""


def counted(number: float, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
