"""The demo: a short story played on a real store, and the evidence that it leaves."""
