"""What a topic may hold, and the root that is the gateways' own."""

import re

ROOT = "kith/"
# Wildcards, what looks like an escape, and the control characters and noncharacters for which a broker may disconnect.
_NONCHARACTERS = "".join(chr(plane * 0x10000 + low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
_UNSAFE = re.compile(f"[+#\x00-\x1f\x7f-\x9f\ufdd0-\ufdef{_NONCHARACTERS}]|%(?=[0-9A-F]{{2}})")


def escaped(text: str) -> str:
    """A user's name as part of a topic. Slashes stay; what MQTT forbids is percent-encoded."""
    return _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text)
