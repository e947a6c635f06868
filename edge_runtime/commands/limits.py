"""Every size that a stranger on the broker could try to stretch. A bundle's own are in `edge_runtime.bundle.bundle`."""

MAX_MESSAGE_BYTES = 120 * 1024
"""Of a trust file, release, command or part of a reply. Some brokers cap packets at 128 KB."""
CHUNK_BYTES = 64 * 1024
MAX_TRUST_VERSIONS = 64
MAX_KEYS = 8
MAX_SEQUENCE = 2**53
MAX_REPLY_BYTES = 256 * 2**20
"""Of a whole reply, once it is unsealed and unpacked."""
MAX_REASON_CHARACTERS = 400
MAX_OPEN_SNOOZE_S = 24 * 3600
