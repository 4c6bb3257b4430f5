"""The store's SQL, as PostgreSQL must have it.

Every query is written to go through its first table and look up the rest. PostgreSQL would choose
for itself, from estimates that are wrong while a table is new or growing fast, and then take
quadratic time. So joins and lists are put in forms that leave it no choice.
"""

import re
from functools import lru_cache
from itertools import count

_INNER = r"\((?:[^()]|\([^()]*\))*\)"
_CLAUSE = r"\s(?:CROSS |LEFT )?JOIN\b|\sWHERE\b|\sORDER BY\b"
_JOIN = re.compile(rf"JOIN (\w+)(?: (\w+))? ON ((?:(?!{_CLAUSE})[^()]|{_INNER})+)")
_AMONG = re.compile(rf"(?<!NOT) IN \((SELECT\s(?:[^()]|{_INNER})*)\)")


def _lookup(join: re.Match[str]) -> str:
    table, alias, condition = join[1], join[2] or join[1], join[3]
    rows = f"SELECT * FROM {table} {alias} WHERE {condition} OFFSET 0"  # which is not flattened
    return f"JOIN LATERAL ({rows}) {alias} ON TRUE"


@lru_cache(maxsize=1024)
def translated(sql: str) -> bytes:
    numbers = count(1)
    sql = re.sub(r"\?(\d*)", lambda found: f"${found[1] or next(numbers)}", sql)
    sql = _JOIN.sub(_lookup, sql.replace("CROSS JOIN", "JOIN"))
    return _AMONG.sub(r" = ANY (ARRAY(\1))", sql).encode()
