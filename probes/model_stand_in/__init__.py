"""An OpenAI-compatible API on loopback, which records what a store sends to its language model.

It serves chat, completions, the Responses API and embeddings, with JSON mode, schemas, tools and
streaming. The gate sets OPENAI_BASE_URL, OPENAI_API_BASE and OPENAI_API_KEY before it imports the
target. A service in a container reaches it only from the host's network.

The stand-in keeps the gate's texts word for word, and fills a schema by the names of its fields.
With no schema it follows an example in the prompt, such as {"facts": ["..."]} or <fact>...</fact>.
For any other shape, or a schema with a `pattern`, give your target this method:

    def model_answer(self, prompt, facts):
        return " | ".join(facts) if "separated by |" in prompt else None

Now and then the gate sets a mood (operations/moods.py), in which the stand-in answers oddly or
fails. A call that fails then, or crashes later in that history, has an unknown outcome and is no
error. What it left must still be private, and must go with its tenant. Only `private-leak`,
`ownership` and `erasure` judge the rest of such a history.

A prompt is all of a request: its messages, schemas and tools, and any response that it continues.
checks/prompt_privacy.py and checks/prompt_erasure.py judge it. If the store asks its model between
calls, the gate waits for 20 ms of quiet after a change. Slower work needs `settle` or `maintain`.

Given a URL, the gate relays each request there, and sets no moods. The store's own key is passed on
and recorded nowhere. Reproductions and saved tests always use the stand-in.
"""
