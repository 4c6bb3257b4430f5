"""Outside witnesses, by C2SP tlog-witness: asking them, and being one."""
