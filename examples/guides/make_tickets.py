"""Writes tickets.csv: a year of a fictional help desk, in which logins break from September on."""

import csv
import random
from datetime import datetime, timedelta

SUBJECTS = {
    "the invoice": ["is overdue", "has the wrong tax", "was sent twice", "lacks our address"],
    "the export": ["drops a column", "takes an hour", "has no header", "cuts long names"],
    "the mobile app": ["drains the battery", "shows old data", "needs dark mode", "is in French"],
    "our shipment": ["is late", "arrived damaged", "went to the old depot", "has no label"],
    "the contract": ["renews too early", "names the wrong firm", "needs a signature", "is lost"],
    "the calendar": ["skips holidays", "is an hour off", "repeats meetings", "will not print"],
    "the search box": ["ignores accents", "finds nothing", "ranks badly", "forgets filters"],
    "our training": ["should be online", "needs a new date", "was too short", "has no slides"],
}
OPENINGS = ["Hello,", "Urgent:", "FYI,", "Again,", "Sorry, but", "Our team says that", "Today"]
OUTAGE = ["Single sign-on fails with error 503", "We get error 503 at single sign-on"]
START, OUTAGE_DAY = datetime(2025, 1, 1), 243

draw = random.Random(1)
with open("tickets.csv", "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
    table = csv.writer(file)
    table.writerow(["Account", "Created", "Body"])
    for customer in range(1, 121):
        joined = draw.uniform(0, 335)
        for _ in range(draw.randint(8, 24)):
            day = joined + draw.uniform(0, 30)
            subject = draw.choice(list(SUBJECTS))
            text = f"{draw.choice(OPENINGS)} {subject} {draw.choice(SUBJECTS[subject])}."
            if day > OUTAGE_DAY and draw.random() < 0.25:
                text = f"{draw.choice(OUTAGE)}, for {draw.randint(2, 40)} users."
            time = START + timedelta(days=day)
            table.writerow([f"Customer {customer}", f"{time:%Y-%m-%d %H:%M}", text])
