"""The model's measured figures at each site, which the learning app registers a source for."""

from collections.abc import Callable
from typing import NamedTuple


class ModelFigures(NamedTuple):
    """Counts over the fields in which a reviewer checked every cell."""

    parasites_found: int = 0
    parasites: int = 0
    false_alarms: int = 0
    healthy_cells: int = 0


Provider = Callable[[list[int]], dict[int, ModelFigures]]

_providers: list[Provider] = []


def register(provider: Provider) -> None:
    """Call from `AppConfig.ready`. A provider maps site ids to figures, where there are any."""
    _providers.append(provider)


def of_sites(site_ids: list[int]) -> dict[int, ModelFigures]:
    return {pk: figures for provider in _providers for pk, figures in provider(site_ids).items()}
