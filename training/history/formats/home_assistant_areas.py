"""Each entity's area, from the registries that lie beside Home Assistant's recorder database, also in a backup."""

from pathlib import Path

import msgspec

from training.history.file import File


class _Entry(msgspec.Struct):
    """An entity, a device or an area."""

    id: str = ""
    name: str | None = None
    entity_id: str = ""
    device_id: str | None = None
    area_id: str | None = None


class _Lists(msgspec.Struct):
    entities: list[_Entry] = []
    devices: list[_Entry] = []
    areas: list[_Entry] = []


class _Registry(msgspec.Struct):
    data: _Lists


def areas_beside(database: File) -> dict[str, str]:
    """By entity id. An entity with no area of its own has its device's."""
    folder = database.path.parent / ".storage"
    if not (folder / "core.area_registry").is_file():
        return {}
    try:
        names = {area.id: area.name for area in _read(folder / "core.area_registry").areas}
        of_device = {device.id: device.area_id for device in _read(folder / "core.device_registry").devices}
        entities = _read(folder / "core.entity_registry").entities
    except (OSError, ValueError, RecursionError) as error:
        database.note(f"took no areas from {folder}: {error}")
        return {}
    area_ids = {entity.entity_id: entity.area_id or of_device.get(entity.device_id or "") for entity in entities}
    return {entity: name for entity, area in area_ids.items() if (name := names.get(area or ""))}


def _read(path: Path) -> _Lists:
    return msgspec.json.decode(path.read_bytes(), type=_Registry).data
