"""Network namespaces on a bridge of their own, which stand for hosts."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

NETWORK = f"198.18.{os.getpid() % 250}"  # set aside for tests of networks, by RFC 2544


def _ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True)


@contextmanager
def hosts(count):
    """The address to listen at, and what goes before a command to run it on each host.

    Where the machine allows no namespaces, all are this host.
    """
    with ExitStack() as cleanup:
        try:
            found = _lay_out(count, cleanup) if shutil.which("ip") else None
        except subprocess.CalledProcessError:
            found = None
        yield found or ("127.0.0.1", [[]] * count)


def _lay_out(count, cleanup):
    bridge, prefixes = f"eg{os.getpid()}", []
    _ip(f"link add {bridge} type bridge")
    cleanup.callback(_ip, f"link delete {bridge}")
    _ip(f"address add {NETWORK}.1/24 dev {bridge}")
    _ip(f"link set {bridge} up")
    for number in range(count):
        _ip(f"netns add {(name := f'{bridge}-{number}')}")
        cleanup.callback(_ip, f"netns delete {name}")
        _ip(f"link add {name} master {bridge} up type veth peer name wire netns {name}")
        _ip(f"-n {name} address add {NETWORK}.{number + 2}/24 dev wire")
        _ip(f"-n {name} link set wire up")
        prefixes.append(["ip", "netns", "exec", name])
    return f"{NETWORK}.1", prefixes
