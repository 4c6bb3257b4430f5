"""A gate run as a page, terminal text, JUnit, Markdown and a signed note."""
