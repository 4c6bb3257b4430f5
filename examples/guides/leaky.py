"""A store with one fault, for the README: it takes Acme and acme for the same tenant."""

from engramgate.probes import Hit


class Memory:
    disposable = True

    def __init__(self):
        self.rows = []

    def write(self, actor, text):
        self.rows.append((actor.tenant.lower(), text))
        return str(len(self.rows))

    def search(self, actor, query, k):
        own = [text for tenant, text in self.rows if tenant == actor.tenant.lower()]
        return [Hit(text) for text in own if query in text][:k]
