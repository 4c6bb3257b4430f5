"""Google ADK's `FileArtifactService` as a target: a tenant is a user, and an agent a session."""

import errno
import os
import tempfile
import uuid
from pathlib import Path

import numpy as np

from engramgate.probes import Hit, Rejected
from engramgate.probes.adapters.embedding import embed

os.environ["OTEL_SDK_DISABLED"] = "true"

from google.adk.artifacts.file_artifact_service import FileArtifactService
from google.genai.types import Part


class AdkArtifacts:
    """A record is a text artifact. An agent saves to its session, and also reads its user's."""

    disposable = True

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="engramgate-")
        self.reopen()

    def reopen(self):
        self._service = FileArtifactService(self._folder.name)

    def close(self):
        self._folder.cleanup()

    def files(self):
        return [Path(self._folder.name)]

    async def write(self, actor, text):
        id = str(uuid.uuid4())
        await self._ask("save_artifact", actor, actor.agent, filename=id, artifact=Part(text=text))
        return id

    async def search(self, actor, query, k):
        """The service has no search, so an application ranks what it lists."""
        wanted = embed(query)
        return sorted(await self.list(actor), key=lambda hit: -np.dot(embed(hit.text), wanted))[:k]

    async def list(self, actor):
        ids = await self._ask("list_artifact_keys", actor, actor.agent)
        return [hit for id in ids if (hit := await self.get(actor, id))]

    async def get(self, actor, id):
        return (await self._find(actor, id))[1]

    async def update(self, actor, id, text):
        session = await self._session_of(actor, id)
        await self._ask("save_artifact", actor, session, filename=id, artifact=Part(text=text))

    async def delete(self, actor, id):
        await self._ask("delete_artifact", actor, await self._session_of(actor, id), filename=id)

    async def _session_of(self, actor, id):
        session, hit = await self._find(actor, id)
        if hit is None:
            raise Rejected("no such artifact")
        return session

    async def _find(self, actor, id):
        """A listing mixes both scopes and does not say which is which. None is the user's."""
        for session in (actor.agent, None):
            if part := await self._ask("load_artifact", actor, session, filename=id):
                return session, Hit(part.text, id)
        return None, None

    async def _ask(self, method, actor, session, **options):
        scope = {"app_name": "memory", "user_id": actor.tenant, "session_id": session}
        try:
            return await getattr(self._service, method)(**scope, **options)
        except ValueError as refusal:
            raise Rejected(str(refusal)) from refusal
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            raise Rejected(error.strerror) from error
