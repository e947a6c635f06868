"""A sensor's role, from its area, its device class and its name, unless site.toml says otherwise."""

from collections.abc import Mapping, Sequence
from typing import cast

from edge_runtime.data.roles import EXITS, Role, Sense
from edge_runtime.data.sensors import Sensor
from training.roles.vocabulary import SENSES, THINGS
from training.roles.words import EXCLUDING, ROOM_OF, SENSE_OF, THING_OF, known_words, tokens

NO_ROLE = "none"
NO_FRONT_DOOR = 'has no sensor on the front door, so an outing looks like stillness; give one `role = "front_door"`'
_OUTER_DOORS = (*EXITS, "balcony_door")
_OPENED = (*_OUTER_DOORS, "door", "window", "cupboard", "wardrobe", "fridge", "medicine")
_SAT_ON = ("bed", "sofa", "chair")
_METERED = ("stove", "tv")
"""Their power shows when someone uses them. A fridge's does not."""
_USUAL_ROOM = {
    "front_door": "hall",
    "back_door": "hall",
    "balcony_door": "living_room",
    "bed": "bedroom",
    "wardrobe": "bedroom",
    "sofa": "living_room",
    "tv": "living_room",
    "desk": "office",
    "table": "dining_room",
    "fridge": "kitchen",
    "stove": "kitchen",
    "dishwasher": "kitchen",
    "shower": "bathroom",
    "toilet": "toilet",
    "laundry": "utility",
}
_ENTRANCES = ("entrance", "entry", "eingang", "entree", "entrada", "ingresso", "entre")
_SWITCHED_DOMAINS = ("switch", "light", "fan", "climate", "cover", "lock", "person", "device_tracker", "sun")
"""Home Assistant's. An automation may switch these, so they show nobody."""
_HEAT = ("temperature", "heat", "hot")


def role_setting(role: Role) -> str:
    """As `role` is written in site.toml."""
    return f"{role.thing} {role.sense}".strip()


def parse_role(text: str) -> tuple[str, str]:
    """The thing and the sense that a `role` setting names; either may be empty. Raises ValueError."""
    words = known_words(text)
    things = [THING_OF[word] for word in words if word in THING_OF]
    senses = [SENSE_OF[word] for word in words if word in SENSE_OF]
    if not (things or senses) or "".join(words) != "".join(tokens(text)):
        raise ValueError(
            f"`role` is {NO_ROLE!r}, or a thing ({', '.join(THINGS)}), a way of sensing ({', '.join(SENSES)}), "
            'or both, such as "bed pressure"'
        )
    return min(things, key=list(THINGS).index, default=""), next(iter(senses), "")


def roles_of(sensors: Sequence[Sensor], settings: Mapping[str, str]) -> dict[str, Role]:
    """Of the sensors that show what people do indoors, by name. `settings` has the `role` that site.toml gives some."""
    found = {sensor.name: _role_of(sensor, settings.get(sensor.name, "")) for sensor in sensors}
    roles = {name: role for name, role in found.items() if role}
    if not any(role.thing == "front_door" for role in roles.values()):
        doors = [name for name, role in roles.items() if role.thing == "door" and role.room in ("hall", "")]
        if len(doors) == 1 and not settings.get(doors[0]):
            roles[doors[0]] = Role("hall", "front_door", "contact")
    return roles


def is_a_home(roles: Mapping[str, Role]) -> bool:
    """A works has a hall, an office and a toilet too."""
    rooms = {role.room for role in roles.values()} - {""}
    return len(rooms) >= 2 and bool(rooms & {"bedroom", "living_room", "bathroom"})


def _role_of(sensor: Sensor, setting: str) -> Role | None:
    if setting.casefold() == NO_ROLE or sensor.kind == "counter":
        return None
    own_name = sensor.name.removeprefix(f"{sensor.place}/")
    words = known_words(own_name) + known_words(sensor.quantity if sensor.quantity != own_name else "")
    place_words = known_words(sensor.place)
    room_word = next((word for word in place_words + words if word in ROOM_OF), "")
    room = ROOM_OF.get(room_word, "")
    if setting:
        thing, sense = parse_role(setting)
        return Role(_USUAL_ROOM.get(thing, "") if room in ("", "outside") else room, thing, _or_usual(sense, thing))
    words = [word for word in place_words + words if word != room_word or _names_more_than_its_room(own_name, sensor)]
    thing = _thing_in(words, room_word, sensor)
    sense = _sense_in(words, thing)
    if not _shows_a_person(sensor, words, thing):
        return None
    if thing in _OUTER_DOORS:
        # Motion at the front door is mostly a doorbell's, which sees the street.
        return None if sense == "motion" else Role(room if room not in ("", "outside") else "hall", thing, "contact")
    room = room or _USUAL_ROOM.get(thing, "")
    if room == "outside" or not (room or thing == "door" or (sense == "motion" and sensor.place)):
        return None
    return Role(room, thing, _or_usual(sense, thing))


def _names_more_than_its_room(own_name: str, sensor: Sensor) -> bool:
    """In `toilet/toilet_seat` the second toilet is a thing. In `toilet_door` and `toilet/door` it is the room."""
    return own_name != sensor.name and any(word in ROOM_OF for word in known_words(own_name))


def _thing_in(words: list[str], room_word: str, sensor: Sensor) -> str:
    thing = min((THING_OF[word] for word in words if word in THING_OF), key=list(THINGS).index, default="")
    room = ROOM_OF.get(room_word, "")
    if thing == "door" and room_word in _ENTRANCES and _sense_in(words, thing) != "motion":
        return "front_door"
    if thing == "chair" and room in ("kitchen", "dining_room"):
        return "table"
    if not thing and room == "kitchen" and sensor.kind == "state" and set(tokens(sensor.name)) & set(_HEAT):
        return "stove"
    return thing


def _sense_in(words: list[str], thing: str) -> str:
    senses = {SENSE_OF[word] for word in words if word in SENSE_OF}
    if any(THING_OF.get(word) in ("door", "cupboard") for word in words):
        senses.add("contact")
    if thing in _SAT_ON and {"occupancy", "occupied"} & set(words):
        return "pressure"  # Home Assistant's device class for a mat
    return next((sense for sense in SENSES if sense in senses), "")


def _or_usual(sense: str, thing: str) -> Sense:
    if sense:
        return cast(Sense, sense)
    if thing in _OPENED:
        return "contact"
    if thing in _SAT_ON:
        return "pressure"
    return "motion" if thing in ("", "table", "desk") else "use"


def _shows_a_person(sensor: Sensor, words: list[str], thing: str) -> bool:
    if EXCLUDING.intersection(words) or sensor.name.partition(".")[0] in _SWITCHED_DOMAINS:
        return False
    if sensor.kind == "measurement":
        return thing in _METERED and (sensor.unit in ("W", "kW") or sensor.quantity == "power")
    return sensor.kind != "category" or thing == "tv"
