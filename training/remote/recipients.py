"""Which gateways a bundle may be sealed to. Their statuses claim keys, and nobody signs a status."""

from collections.abc import Collection, Mapping

from edge_runtime.errors import KithError
from edge_runtime.updates.messages import UpdateStatus
from edge_runtime.updates.sealed_chunks import seal_content_key
from export.known_gateways import KnownGateways


def first_keys(
    known: KnownGateways, site: str, claims: Mapping[str, UpdateStatus], named: Collection[str]
) -> dict[str, str]:
    """The claimed keys to accept now: at a site's first deploy all, and later only those of gateways named.

    Otherwise a stranger could announce a gateway of their own at any time, and be sent every bundle.
    """
    candidates = claims.keys() if known.is_unused else claims.keys() & set(named)
    new = sorted(candidates - known.keys.keys())
    return {name: claims[name].key for name in new if claims[name].site == site and _is_key(claims[name].key)}


def why_not_sealable(known: KnownGateways, site: str, name: str, claim: UpdateStatus | None) -> str:
    """Empty if the bundle can be sealed to the gateway's accepted key. No claim can bring it to be sent unsealed."""
    accepted = known.keys.get(name)
    if accepted and claim and _is_key(claim.key) and claim.key != accepted:
        return (
            "its key has changed. After a new card or a wiped state folder, check the key with `kith-agent doctor` "
            f"and run: kith keys accept {name} {claim.key}"
        )
    if accepted:
        return ""
    if claim is None:
        return "the broker has not seen it, so its key is unknown; start it and deploy again"
    if not claim.site:
        return "no trust file: the gateway takes no updates; start it with --trust"
    if claim.site != site:
        return "another site: it trusts another site's keys"
    if not _is_key(claim.key):
        return "it has no key to seal to; upgrade its agent, look for the cause in its log, or give --unsealed"
    return f"it is new to these keys; if it is yours, name it once with --gateway {name}"


def _is_key(claimed: str) -> bool:
    try:
        seal_content_key(b"", claimed)
    except KithError:
        return False
    return claimed.isalnum()
