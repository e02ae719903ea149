"""Writes customers.csv and prospects.csv: invented subscribers of a phone company, some of whom left."""

import csv
import math
import random
from datetime import date, timedelta
from pathlib import Path

CONTRACTS = {"monthly": 0.9, "yearly": -1.2, "two-year": -2.4}


def customer(number, chance):
    contract = chance.choices(list(CONTRACTS), [5, 3, 2])[0]
    months, lines = 1 + int(71 * chance.random() ** 1.5), chance.choice([1, 1, 1, 2, 2, 4])
    fibre, complaints = chance.random() < 0.4, int(chance.expovariate(0.9))
    bill = round(15 * lines + 25 * fibre + chance.uniform(5, 20), 2)
    risk = CONTRACTS[contract] - 2.6 + 2.2 * (months <= 9) + 2.6 * (complaints >= 3) + 0.012 * bill
    return {
        "id": number,
        "joined": date(2026, 12, 1) - timedelta(days=30 * months + chance.randrange(30)),
        "months": months,
        "age": chance.randint(18, 85) if chance.random() < 0.9 else None,
        "region": chance.choice(["north", "south", "east", "west"]),
        "contract": contract,
        "lines": lines,
        "fibre": str(fibre).lower(),
        "complaints": complaints,
        "monthly_bill": bill,
        "churned": str(chance.random() < 1 / (1 + math.exp(-1.5 * risk))).lower(),
    }


def write(name, rows, columns):
    with Path(__file__).with_name(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    chance = random.Random(0)
    people = [customer(number, chance) for number in range(1, 2021)]
    write("customers.csv", people[:2000], list(people[0]))
    write("prospects.csv", people[2000:], list(people[0])[:-1])
