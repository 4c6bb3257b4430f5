"""Warnings for traffic that leaves this machine unencrypted."""

from ipaddress import ip_address
from urllib.parse import urlsplit


def exposure(address: str, traffic: str = "tokens and memories") -> str | None:
    """A warning, unless only this machine can reach the address."""
    if _is_loopback(address):
        return None
    return (
        f"warning: {address} is not loopback, and this server has no TLS. Whoever can watch the "
        f"network can read {traffic}. Put a TLS proxy in front of it."
    )


def plain_http(url: str, traffic: str) -> str | None:
    """A warning, unless the URL is https or names this machine."""
    parts = urlsplit(url.strip())
    if parts.scheme == "https" or _is_loopback(parts.hostname or ""):
        return None
    return (
        f"warning: {parts.hostname} is not loopback, and its URL is plain http. Whoever can watch "
        f"the network can read {traffic}. Ask for an https URL."
    )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
