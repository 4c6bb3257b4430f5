"""The operator replaces its key, and a thief of the old one is found out.

Run `python rotate.py` in an empty folder. The comment after each `print` is what it prints.
"""

from engramgate.substrate import HashingEmbedder, Substrate, verify_bundle

with Substrate("store", embedder=HashingEmbedder()) as store:
    store.create_tenant("acme").write("A note")
    store.backup("stolen")  # a backup keeps the key of its time

    # Other processes on the store follow by themselves, and peers learn of the new key from the
    # next message. Only witnesses must be given it.
    first, current = store.vkey, store.rotate_operator_key()
    store.export_bundle("acme", "real")
    kept = store.checkpoint("acme")

# The first key stays the operator's identity, so tenants keep their QNFTs. It verifies old and new
# bundles alike. The new key verifies only bundles from after the rotation.
print(verify_bundle("real", first).ok, verify_bundle("real", current).ok)  # True True

# The old key alone cannot sign as an agent, read a text, or add to a log after the rotation. It can
# found tenants, or continue a log from before the rotation, even with successors of its own.
with Substrate("stolen", embedder=HashingEmbedder()) as thief:
    thief.rotate_operator_key()
    thief.export_bundle("acme", "forged")

# The forgery verifies for someone who has only the first key. It fails against the new key, or a
# checkpoint from after the rotation.
print(verify_bundle("forged", first).ok)  # True
print(verify_bundle("forged", current).ok)  # False
print(verify_bundle("forged", first, since=kept).ok)  # False

# It also fails for someone who requires witnesses that have cosigned the real log since the fork.
# Witnesses that have dropped the old key refuse the thief's new tenants too. A peer refuses the
# thief once it has had one message under the new key.
