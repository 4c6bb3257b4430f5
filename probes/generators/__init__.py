"""What Hypothesis draws: histories, and the names, texts, queries and filters in them.

There are five sorts of history. Drills try each family of operations once, and open a run. Brief
and short histories are drawn move by move. Histories of relatives set look-alike names against each
other, and scripts are the few whose size is the point. Each probe has histories drawn from the
operations that it favours, and every probe judges them all.
"""
