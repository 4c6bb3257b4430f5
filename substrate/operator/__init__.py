"""What the operator does with a signed statement: checks it, logs it and carries it out.

  1. With nothing locked, it checks the signature and the commitment, embeds (intake.py), applies
     the copy rule (copies.py) and asks any peers. This is most of a write's work.
  2. In one transaction (transaction.py), log/rules.py admits the statement, it is carried out, and
     its entry is appended. A read authorises each hit against the database (reading.py).
  3. The commit reaches the disk. Only then does the caller get a receipt or any text.

local_desk.py runs these steps. The store applies the same rules.py as the verifier, so the two
cannot disagree on what a valid log is.
"""
