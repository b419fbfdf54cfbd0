"""The rows of the result."""


def spell(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return f"{value:,.0f} {unit}".strip() if value >= 100 or not unit else f"{value:.3g} {unit}"


def row(cells: list[str], is_met: bool | None) -> None:
    print("|", " | ".join([*cells, {True: "met", False: "**missed**", None: ""}[is_met]]), "|", flush=True)


def against_peer(
    work: str, unit: str, ours: float, peer: float, target: float | None, floor: float | None = None
) -> None:
    cells = [work, *(spell(value, unit) for value in (floor, peer, ours)), f"{ours / peer:.2f}"]
    row([*cells, f"{target:g} × peer" if target else ""], ours <= target * peer if target else None)


def against_limit(work: str, unit: str, ours: float, limit: float | None, peer: float | None = None) -> None:
    figures = [spell(value, unit) for value in (None, peer, ours)]
    row([work, *figures, "", spell(limit, unit)], None if limit is None else ours <= limit)


def of_floor(work: str, unit: str, floor: float) -> None:
    row([work, spell(floor, unit), "", "", "", ""], None)
